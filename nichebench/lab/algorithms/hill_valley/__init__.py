"""A search for all optima of a bounded function, based on the hill-valley test."""
