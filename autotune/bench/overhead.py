"""What a call from Python costs, on so few elements that the kernel does not count."""

from collections.abc import Collection
from importlib import import_module
from timeit import Timer
from types import ModuleType

import numpy as np

from autotune.bench.timing import Effort, interleave
from autotune.core.bench_results import Cost

ELEMENTS = 16
EFFORT = Effort(seconds=0.3, rounds=7)


def measure_overheads(kernels: ModuleType, peer_names: Collection[str]) -> list[Cost]:
    a, b, out = arrays = [np.ones(ELEMENTS, np.float32) for _ in range(3)]
    bound = Timer(kernels.add.bind(a, b, out=out))
    overheads = [_compare("bind", bound, "NumPy", _add_timer(np, *arrays))]
    if "PyTorch" in peer_names:
        torch = import_module("torch")
        theirs = _add_timer(torch, *map(torch.from_numpy, arrays))
        overheads.append(_compare("out=", _add_timer(kernels, *arrays), "PyTorch", theirs))
    return overheads


def _add_timer(module: ModuleType, a: object, b: object, out: object) -> Timer:
    # A statement, since a lambda around it would be a good part of the time.
    return Timer("add(a, b, out=out)", globals={"add": module.add, "a": a, "b": b, "out": out})


def _compare(call: str, ours: Timer, peer: str, theirs: Timer) -> Cost:
    our_time, their_time = interleave([ours.timeit, theirs.timeit], EFFORT, threads=1)
    work = f"call overhead, {call}"
    return Cost(work=work, seconds=our_time.seconds, against=peer, their_seconds=their_time.seconds)
