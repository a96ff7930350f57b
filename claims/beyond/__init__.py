"""Our own questions, from the future work that the thesis names."""
