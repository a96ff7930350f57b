"""Wang et al., "On the Potential of Evolution Strategies for Neural Network Weight Optimization"."""
