"""Short rules that tell the clusters apart, in the words and units of the input."""
