"""Piper voices, straight from their ONNX files."""
