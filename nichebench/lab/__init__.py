"""Built-in experiments: optimization algorithms, their tasks, the run loop and the measures of a run."""
