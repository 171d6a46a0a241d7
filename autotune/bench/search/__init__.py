"""How good the search is: against whole spaces, against random search, and beside a busy neighbour."""
