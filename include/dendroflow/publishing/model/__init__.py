"""A result's saved model: what labels new rows, scores them, and measures drift."""
