"""Copies of a library that lack some of its winners, to show how a shape fares that was not tuned."""

from collections.abc import Sequence
from pathlib import Path

from autotune.codegen import Compiler
from autotune.core.machine import ISAS, Caches
from autotune.core.manifest import Manifest
from autotune.library import Winner, write_library
from autotune.ops import Problem
from autotune.util.errors import AutotuneError

# A library for each problem would take too long. With alternate problems held out, each keeps its
# neighbours in the workload, which are mostly its nearest shapes too.
FOLDS = 2


def write_holdouts(manifest: Manifest, winners: Sequence[Winner], folder: Path) -> dict[Problem, Path]:
    """For each problem, a library in `folder` that has no winner for it."""
    compiler = Compiler.find(None)
    if compiler.version != manifest.machine.compiler:
        raise AutotuneError(
            f"the library was built with {manifest.machine.compiler}; set CC to that compiler"
        )
    problems = list(dict.fromkeys(winner.problem for winner in winners))
    libraries: dict[Problem, Path] = {}
    for fold in range(min(FOLDS, len(problems))):
        library = folder / f"holdout{fold}" / manifest.name
        held_out = dict.fromkeys(problems[fold::FOLDS], library)
        write_library(
            library,
            name=manifest.name,
            compiler=compiler,
            isa=ISAS[manifest.machine.isa],
            caches=Caches(**manifest.machine.caches),
            thread_counts=manifest.thread_counts,
            winners=[winner for winner in winners if winner.problem not in held_out],
            problems=list(held_out),
            records={},
        )
        libraries |= held_out
    return libraries
