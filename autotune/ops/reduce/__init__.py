"""Ops along axes."""
