"""Forward and backward passes of convolutional networks."""
