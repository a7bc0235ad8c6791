"""The checks that tell a broken table from one that has really changed."""
