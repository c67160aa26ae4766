"""The IR's graphs, as the toolkit draws them."""
