"""The comparison's stages: `prepare` lands the data sets, and `sweep` runs an algorithm on them."""
