"""Rebuilds a library's problems from its manifest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autotune.codegen.blame import shown
from autotune.core.manifest import Manifest
from autotune.library.own_ops import Origin, read_origins
from autotune.ops import Problem
from autotune.ops.custom import Definition, names_a_file
from autotune.util.errors import InputError
from autotune.workload import problem_from_entry


def tuned_problems(library: Path, manifest: Manifest) -> tuple[dict[int, Problem], list[str]]:
    """The problems by their index in the manifest, and a message for each op that had to be left out."""
    origins = read_origins(library)
    problems, messages = {}, []
    for index, kernel in enumerate(manifest.kernels):
        entry, op = kernel.problem, str(kernel.problem.get("op"))
        if not names_a_file(op):
            problems[index] = problem_from_entry(entry)
            continue
        try:
            problems[index] = _users_problem(op, entry, origins.get(op))
        except InputError as error:
            messages.append(f"Leaving out {op}: {error}")
    return problems, list(dict.fromkeys(messages))


def user_names(manifest: Manifest) -> set[str]:
    """The names of the library's expressions and user's ops. A problem's label starts with its name."""
    ops = ((str(kernel.problem.get("op")), kernel.label) for kernel in manifest.kernels)
    return {label.split()[0] for op, label in ops if op == "elementwise" or names_a_file(op)}


def _users_problem(op: str, entry: Mapping[str, Any], origin: Origin | None) -> Problem:
    """The reference is in the user's file, so that file must be as it was when the library was tuned."""
    if origin is None:
        raise InputError("the library does not say where its file is")
    if None in entry.values():
        raise InputError("a field is infinite or NaN, which the manifest cannot hold")
    folder = Path(origin.folder)
    definition = Definition.find(op, folder if folder.is_dir() else Path())  # the project may have moved
    if definition.fingerprint != origin.fingerprint:
        raise InputError(f"{shown(definition.path)} has changed since the library was tuned")
    return problem_from_entry(entry, definition.folder)
