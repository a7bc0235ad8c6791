"""A table's night: `prepare`, `cluster` and `publish`."""
