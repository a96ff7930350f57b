"""Network architectures, and the interfaces that tasks and backends share."""
