"""The optimization algorithms, one per module. Each accesses a task only through an `Objective`."""
