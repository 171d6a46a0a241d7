"""From one entry of a workload to its problem."""

import dataclasses
import difflib
import typing
import unicodedata
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from autotune.core.dtypes import KERNEL_TYPES
from autotune.ops import OPS, Problem
from autotune.ops.custom import Custom, Definition, names_a_file
from autotune.runtime._workloads import excess
from autotune.util.errors import InputError
from autotune.workload.values import convert, spell

_DTYPES = ("dtype", "other_dtype", "out_dtype")

# These fields hold our own words, in which case and stray spaces mean nothing.
_VOCABULARY = ("op", "activation", "layout", "precision", "dtypes", *_DTYPES)


def problem_from_entry(entry: Mapping[str, Any], folder: Path = Path()) -> Problem:
    """The problem that an entry without `count` or `sweep` describes. A user's op is found from `folder`."""
    op = op_of(entry)
    problem = _custom(Definition.find(op, folder), entry) if names_a_file(op) else _built_in(op, entry)
    if limit := excess(problem.entry(), problem.output().shape, problem.bytes()):
        raise InputError(limit)
    return problem


def _built_in(op: str, entry: Mapping[str, Any]) -> Problem:
    given = {name: _tidy(value) if name in _VOCABULARY else value for name, value in entry.items()}
    family = OPS[op]
    annotations = _annotations(family)
    for name in _DTYPES:
        if name in given and given[name] not in KERNEL_TYPES:
            raise unknown(name, convert(name, given[name], str), KERNEL_TYPES)
    others = [name for name in _DTYPES if given.get(name, "float32") != "float32"]
    if others and not family.schema.has_quantized_form:
        raise InputError(f'{others[0]} = {spell(given[others[0]])} is not supported; {op} takes "float32"')
    # Any op may say that all its types are float32, even one that has no such fields.
    needless = {"op", *(() if others else _DTYPES)} - annotations.keys()
    given = {name: value for name, value in given.items() if name not in needless}
    return family(**_fields(given, annotations, _required(family)))


def _custom(definition: Definition, entry: Mapping[str, Any]) -> Problem:
    """Its values are the user's own words, so none is tidied."""
    given = {name: value for name, value in entry.items() if name != "op"}
    return Custom.of(definition, _fields(given, definition.annotations, _required(definition.family)))


def _fields(
    given: Mapping[str, Any], annotations: Mapping[str, Any], required: Collection[str]
) -> dict[str, Any]:
    for name in given:
        if name not in annotations:
            raise unknown("field", name, {*annotations, "count", "sweep"} - {"op"})
    if missing := [name for name in required if name not in given]:
        raise InputError(f"missing field{'s' * (len(missing) > 1)} {', '.join(map(spell, missing))}")
    return {name: convert(name, value, annotations[name]) for name, value in given.items()}


def op_of(entry: Mapping[str, Any]) -> str:
    if "op" not in entry:
        raise InputError('missing field "op"')
    op: str = convert("op", entry["op"], str).strip()
    if names_a_file(op):
        return op
    op = op.lower()
    if op not in OPS:
        raise unknown("op", op, OPS)
    return op


def unknown(kind: str, word: str, known: Collection[str]) -> InputError:
    close = difflib.get_close_matches(unicodedata.normalize("NFKC", word).strip().lower(), known, n=1)
    hint = f"did you mean {spell(close[0])}?" if close else f"expected one of {', '.join(sorted(known))}"
    return InputError(f"unknown {kind} {spell(word)}; {hint}")


def _tidy(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_tidy(item) for item in value]
    if isinstance(value, dict):
        return {key: _tidy(item) for key, item in value.items()}
    return value.strip().lower() if isinstance(value, str) else value


@cache
def _annotations(family: type[Problem]) -> dict[str, Any]:
    hints = typing.get_type_hints(family)
    return {field.name: hints[field.name] for field in dataclasses.fields(family) if field.init}


def _required(family: type[Problem]) -> list[str]:
    return [
        field.name
        for field in dataclasses.fields(family)
        if field.init and field.default is field.default_factory is dataclasses.MISSING
    ]
