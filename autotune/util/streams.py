"""Writing that may fail: to a pipe whose reader Ctrl-C has ended, or to a file on a full disk."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from autotune.util.access import copy_access


def say(line: str) -> None:
    """Prints on standard error. A log that cannot be written is no reason to stop the work."""
    try:
        print(line, file=sys.stderr, flush=True)
    except OSError:
        abandon(sys.stderr)


def abandon(stream: TextIO) -> None:
    """Redirects a broken stream to /dev/null, or Python would fail again when it flushes at exit."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def replace_file(path: Path, data: bytes) -> None:
    """Writes a temporary file and renames it, so that a failure leaves the old file intact."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        temporary.write_bytes(data)
        if path.exists():
            copy_access([(path, temporary)], path)
        temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()
