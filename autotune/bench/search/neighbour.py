"""A busy process on the core that is being timed."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_FLOATS = 1 << 20  # beyond L2, so that it takes the caches as well as the time


@contextmanager
def one_core() -> Iterator[None]:
    """Processes that start meanwhile inherit it."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextmanager
def busy_neighbour() -> Iterator[None]:
    """On the core that `one_core` takes."""
    with subprocess.Popen([sys.executable, "-m", __name__], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            process.stdout.readline()
            yield
        finally:
            process.kill()


def _keep_busy() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    parent, values = os.getppid(), np.ones(_FLOATS, np.float32)
    print("busy", flush=True)
    while os.getppid() == parent:
        np.sqrt(values, out=values)


if __name__ == "__main__":
    _keep_busy()
