"""Sun, "Application of Multimodal Optimization Metaheuristics to Training of Artificial Neural Networks"."""
