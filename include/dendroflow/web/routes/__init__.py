"""A module for each screen, or kind of request."""
