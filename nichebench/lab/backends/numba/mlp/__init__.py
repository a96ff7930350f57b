"""Forward and backward passes of multilayer perceptrons."""
