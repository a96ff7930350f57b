"""The operators of a genetic algorithm. Each kind is a class with one method, and holds only settings."""
