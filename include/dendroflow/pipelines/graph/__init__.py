"""Power iteration clustering of a graph."""
