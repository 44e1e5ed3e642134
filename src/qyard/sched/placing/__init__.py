"""Where a request fits, and for how long: vnodes, placement sets and the search over them."""
