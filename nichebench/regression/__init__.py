"""The regression gate, and the replay of stored runs."""
