"""The report on a table's clusters."""
