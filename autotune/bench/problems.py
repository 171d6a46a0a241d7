"""A library's problems, made again from its manifest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autotune.codegen.blame import shown
from autotune.core.manifest import KernelRecord, Manifest
from autotune.library.own_ops import Origin, read_origins
from autotune.ops import Custom, Problem
from autotune.ops.custom import Definition, names_a_file
from autotune.util.errors import InputError
from autotune.workload import problem_from_entry

Tuned = list[tuple[KernelRecord, Problem]]


def tuned_problems(library: Path, manifest: Manifest) -> tuple[Tuned, list[str]]:
    """Also why any are missing: a user's op needs its file as it was tuned, for the reference."""
    origins = read_origins(library)
    tuned, reasons = [], []
    for kernel in manifest.kernels:
        op = str(kernel.problem.get("op"))
        if not names_a_file(op):
            tuned.append((kernel, problem_from_entry(kernel.problem)))
            continue
        try:
            tuned.append((kernel, _own(op, kernel.problem, origins.get(op))))
        except InputError as error:
            reasons.append(f"Leaving out {op}: {error}")
    return tuned, list(dict.fromkeys(reasons))


def folder_of(problem: Problem) -> str:
    """From which `problem_from_entry` finds its file."""
    return str(problem.definition.folder) if isinstance(problem, Custom) else "."


def _own(op: str, entry: Mapping[str, Any], origin: Origin | None) -> Problem:
    if origin is None:
        raise InputError("the library does not say where its file is")
    if None in entry.values():
        raise InputError("a field is infinite or NaN, which the manifest cannot hold")
    folder = Path(origin.folder)
    definition = Definition.find(op, folder if folder.is_dir() else Path())  # the project may have moved
    if definition.fingerprint != origin.fingerprint:
        raise InputError(f"{shown(definition.path)} has changed since the library was tuned")
    return problem_from_entry(entry, definition.folder)
