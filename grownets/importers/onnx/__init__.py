"""ONNX graphs, run on symbolic tensors to give a network."""
