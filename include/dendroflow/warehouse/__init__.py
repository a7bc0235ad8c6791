"""Copies the published labels of a table to a database of the user."""
