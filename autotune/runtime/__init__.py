"""The Python side of a tuned library. These modules are copied into each one, and work only there."""
