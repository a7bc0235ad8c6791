"""A module a subcommand, with its `ABOUT` and `add_to`. They import nothing heavy."""
