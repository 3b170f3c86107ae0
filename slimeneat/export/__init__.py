"""Networks and agents as Python source, ONNX models and pictures."""
