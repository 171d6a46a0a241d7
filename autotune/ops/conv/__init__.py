"""Ordinary, depthwise and transposed convolutions."""
