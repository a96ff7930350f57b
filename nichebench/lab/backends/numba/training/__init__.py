"""The epoch loop, batches and weight updates."""
