"""The ways to compare two samples. Each gives the p-value of any limit on its statistic, and an estimate."""
