"""Models as C, GLSL, Python, ONNX and LaTeX."""
