"""Where tables of results are printed."""

from rich.console import Console

UNLIMITED_WIDTH = 1000  # a pipe has no edge to wrap at


def plain_console() -> Console:
    """Labels hold users' own words, so nothing in them is taken for markup."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = UNLIMITED_WIDTH
    return console
