"""Times what is not a kernel: a call from Python, the packing of weights, and the import.

In each function, `others` has the libraries that `--against` names, by their path.
"""

import time
import timeit
from collections.abc import Callable, Collection, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from autotune.bench.case import output_for
from autotune.bench.fresh_start import IMPORT, measure_starts
from autotune.bench.integers import with_fields
from autotune.bench.ours import our_layer
from autotune.bench.timing import Effort, Timer, interleave, paired_ratio
from autotune.core.bench_results import Cost
from autotune.ops import Array, Conv2d, Problem

Others = Mapping[str, ModuleType]

OVERHEAD_ELEMENTS = 16  # so few that the kernel's own time does not count
OVERHEAD = Effort(seconds=0.3, rounds=7)
PACKING = Effort(seconds=0.5, rounds=7)
MAX_COPIES = 8  # of one layer; a larger count stands for repeated calls, not for more weights
IMPORTS, COMPARED_IMPORTS = 8, 32  # telling two similar libraries apart takes more


def measure_overheads(kernels: ModuleType, others: Others, peers: Collection[str]) -> list[Cost]:
    a, b, out = arrays = [np.ones(OVERHEAD_ELEMENTS, np.float32) for _ in range(3)]

    def bound(module: ModuleType) -> Timer:
        return timeit.Timer(module.add.bind(a, b, out=out)).timeit

    def unbound(module: ModuleType, wrap: Callable[[Array], Any] = np.asarray) -> Timer:
        # Time a statement, since a lambda around it would take a good part of the time.
        names = dict(zip(("add", "a", "b", "out"), (module.add, *map(wrap, arrays)), strict=True))
        return timeit.Timer("add(a, b, out=out)", globals=names).timeit

    numpy = {"NumPy": unbound(np)} if "NumPy" in peers else {}
    pytorch = {}
    if "PyTorch" in peers:
        torch = import_module("torch")
        pytorch["PyTorch"] = unbound(torch, torch.from_numpy)
    return [
        *_compare("call overhead, bind", bound, kernels, others, numpy, OVERHEAD),
        *_compare("call overhead, out=", unbound, kernels, others, pytorch, OVERHEAD),
    ]


def measure_packing(
    counts: Mapping[Problem, int], kernels: ModuleType, others: Others, peers: Collection[str], threads: int
) -> list[Cost]:
    """Packs all convolutions' weights in one go, as loading a model does, so that few are in a cache."""
    layers = [
        (with_fields(problem, winograd=False), np.full(operand.shape, 0.5, np.float32))
        for problem, count in counts.items()
        if isinstance(problem, Conv2d) and not (problem.is_integer or problem.precision)
        for operand in problem.operands()
        if operand.name == "weight"
        for _ in range(min(count, MAX_COPIES))
    ]
    if not layers:
        return []
    images = {p: (np.zeros(p.operands()[0].shape, np.float32), output_for(p)) for p in dict(layers)}

    def first_binds(module: ModuleType) -> list[Callable[[], object]]:
        """A layer packs its weights in its first `bind`, so every sample needs new layers."""
        made = [(our_layer(p, {"weight": weight}, module), *images[p]) for p, weight in layers]
        return [partial(layer.bind, x, out=out) for layer, x, out in made]

    rivals = {"a plain copy": _timer(lambda: [weight.copy for _, weight in layers])}
    if "PyTorch" in peers:
        reorder = import_module("autotune.bench.peers.torch_windows").weight_reorder
        if all(reorders := [reorder(*layer) for layer in layers]):
            rivals["PyTorch's oneDNN reorder"] = _timer(lambda: reorders)
    work = "packing convolution weights"
    return _compare(
        work, lambda x: _timer(partial(first_binds, x)), kernels, others, rivals, PACKING, threads
    )


def measure_import(library: Path, others: Mapping[str, Path]) -> list[Cost]:
    programs = [(IMPORT, {"library": str(path)}) for path in (library, *others.values())]
    starts = measure_starts(programs, COMPARED_IMPORTS if others else IMPORTS)
    ours, *theirs = (start.seconds - start.numpy_seconds for start in starts)
    rivals = {"NumPy's own import": starts[0].numpy_seconds, **dict(zip(others, theirs, strict=True))}
    return [
        Cost(work="import, after NumPy", seconds=ours, against=x, their_seconds=t) for x, t in rivals.items()
    ]


def _compare(
    work: str,
    timer_of: Callable[[ModuleType], Timer],
    kernels: ModuleType,
    others: Others,
    rivals: Mapping[str, Timer],
    effort: Effort,
    threads: int = 1,
) -> list[Cost]:
    """Other libraries get rounds of their own, so that no rival runs before only one of the two."""
    costs = []
    if rivals:
        ours, *theirs = interleave([timer_of(kernels), *rivals.values()], effort, threads)
        for name, their in zip(rivals, theirs, strict=True):
            costs.append(Cost(work=work, seconds=ours.seconds, against=name, their_seconds=their.seconds))
    for path, other in others.items():
        ours, their = interleave([timer_of(kernels), timer_of(other)], effort, threads)
        their_seconds = ours.seconds * paired_ratio([their], [ours])
        costs.append(Cost(work=work, seconds=ours.seconds, against=path, their_seconds=their_seconds))
    return costs


def _timer(prepare: Callable[[], list[Callable[[], object]]]) -> Timer:
    """Times the jobs that `prepare` returns, but not `prepare` itself or the freeing of their results."""

    def once() -> float:
        jobs = prepare()
        start = time.perf_counter()
        _results = [job() for job in jobs]
        return time.perf_counter() - start

    return lambda calls: sum(once() for _ in range(calls))
