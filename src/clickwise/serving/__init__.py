"""HTTP and ONNX."""
