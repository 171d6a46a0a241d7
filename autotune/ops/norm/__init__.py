"""Normalization over the last axis."""
