"""How good the search is: each sampler against whole spaces, and beside a busy neighbour."""
