"""What a user waits for before the first result: the import, and the packing of weights."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from autotune.bench.case import ready_output
from autotune.bench.integers import is_8_bit
from autotune.bench.ours import our_convolution
from autotune.bench.timing import Effort, Timer, estimate, interleave
from autotune.core.bench_results import Cost
from autotune.ops import Array, Conv2d, Problem

IMPORTS = 8
PACKING = Effort(seconds=0.5, rounds=7)
MAX_COPIES = 8  # of one layer; a larger count stands for repeated calls, not for more weights

_IMPORT_SCRIPT = """
import sys, time
sys.path.insert(0, sys.argv[1])
start = time.perf_counter()
import numpy
middle = time.perf_counter()
__import__(sys.argv[2])
print(middle - start, time.perf_counter() - middle)
"""


def measure_import(library: Path) -> Cost:
    """In fresh interpreters. The first leaves bytecode in `library`, as a user's first import does."""
    command = [sys.executable, "-P", "-c", _IMPORT_SCRIPT, str(library.parent), library.name]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    outputs = [subprocess.check_output(command, env=environment).split() for _ in range(1 + IMPORTS)]
    numpy, ours = (estimate([float(output[column]) for output in outputs[1:]]).seconds for column in (0, 1))
    return Cost(work="import, after NumPy", seconds=ours, against="NumPy's own import", their_seconds=numpy)


def measure_packing(
    counts: Mapping[Problem, int], kernels: ModuleType, peer_names: Collection[str], threads: int
) -> list[Cost]:
    """All the convolutions' weights in one go, as when a model loads, so that few are in a cache."""
    layers = [
        (replace(problem, winograd=False), np.full(problem.shapes()[1], 0.5, np.float32))
        for problem, count in counts.items()
        if isinstance(problem, Conv2d) and not is_8_bit(problem)
        for _ in range(min(count, MAX_COPIES))
    ]
    if not layers:
        return []
    rivals = {"a plain copy": _timer(lambda: [weight.copy for _, weight in layers])}
    if "PyTorch" in peer_names:
        reorder = import_module("autotune.bench.peers.torch_windows").weight_reorder
        if all(reorders := [reorder(*layer) for layer in layers]):
            rivals["PyTorch's oneDNN reorder"] = _timer(lambda: reorders)
    ours, *theirs = interleave([_our_timer(layers, kernels), *rivals.values()], PACKING, threads)
    work = "packing convolution weights"
    return [
        Cost(work=work, seconds=ours.seconds, against=rival, their_seconds=their.seconds)
        for rival, their in zip(rivals, theirs, strict=True)
    ]


def _our_timer(layers: list[tuple[Conv2d, Array]], kernels: ModuleType) -> Timer:
    """A layer packs at its first `bind`, so every sample needs new layers."""
    images = {p: (np.zeros(p.shape, np.float32), ready_output(p.output())) for p in dict(layers)}

    def first_bind(problem: Conv2d, weight: Array) -> Callable[[], object]:
        x, out = images[problem]
        return partial(our_convolution(problem, weight, None, kernels).bind, x, out=out)

    return _timer(lambda: [first_bind(*layer) for layer in layers])


def _timer(prepare: Callable[[], list[Callable[[], object]]]) -> Timer:
    """Times the jobs that `prepare` gives: neither their making, nor the freeing of their results."""

    def once() -> float:
        jobs = prepare()
        start = time.perf_counter()
        _results = [job() for job in jobs]
        return time.perf_counter() - start

    return lambda calls: sum(once() for _ in range(calls))
