"""Tasks: the data, networks and objective functions that algorithms optimize."""
