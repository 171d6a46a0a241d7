"""Output whose reader may be gone: Ctrl-C also ends the `tee` that a run is piped into."""

import os
import sys
from typing import TextIO


def say(line: str) -> None:
    """Prints on standard error. A log that cannot be written is no reason to stop the work."""
    try:
        print(line, file=sys.stderr, flush=True)
    except OSError:
        abandon(sys.stderr)


def abandon(stream: TextIO) -> None:
    """Else Python fails again at exit, on what is still in the stream's buffer."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
