"""A busy process on the core that is being timed."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from autotune.util import children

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
    environment = os.environ | children.import_paths()
    with children.started(children.python(__name__), env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        yield


def _keep_busy() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    values = np.ones(_FLOATS, np.float32)
    print("busy", flush=True)
    while True:
        np.sqrt(values, out=values)


if __name__ == "__main__":
    _keep_busy()
