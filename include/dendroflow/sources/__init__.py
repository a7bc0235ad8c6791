"""Every reader and generator. Each gives Arrow batches."""
