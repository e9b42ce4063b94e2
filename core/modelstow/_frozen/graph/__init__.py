"""Turning a model's topology and weights into a checked GraphDef that TensorFlow can run."""
