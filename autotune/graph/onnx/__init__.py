"""Reads an ONNX file into the IR."""
