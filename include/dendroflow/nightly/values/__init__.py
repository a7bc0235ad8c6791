"""The gates on values: what tells a broken table from one that has really changed."""
