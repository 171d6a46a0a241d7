"""Reads a field's value as its annotation asks, forgiving only what has one meaning."""

import json
import types
import typing
from typing import Any

from autotune.core.fields import INFINITIES
from autotune.util.errors import InputError

_NOUNS = {int: "whole number", float: "number", str: "string", dict: "table"}


class _MismatchError(Exception):
    """A value does not fit one type. It may fit the next of a union."""


def convert(field: str, value: Any, annotation: Any) -> Any:
    try:
        return _convert(value, annotation)
    except _MismatchError:
        advice = "; remove the quotes" if _fits_unquoted(value, annotation) else ""
        raise InputError(f"{field} = {spell(value)} is not {_describe(annotation)}{advice}") from None
    except OverflowError:
        raise InputError(f"{field} = {spell(value)} is beyond 64 bits") from None


def spell(value: Any) -> str:
    """A value much as TOML writes it, on one short line."""
    text = json.dumps(value, ensure_ascii=False, default=str)[:61]
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return text if len(text) <= 60 else text[:59] + "…"


def _fits_unquoted(value: Any, annotation: Any) -> bool:
    try:
        _convert(json.loads(value), annotation)
    except (TypeError, ValueError, OverflowError, RecursionError, _MismatchError):
        return False
    return True


def _convert(value: Any, annotation: Any) -> Any:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        for option in arguments:
            try:
                return _convert(value, option)
            except _MismatchError:
                continue
    elif origin is typing.Literal:
        if value in arguments:
            return value
    elif origin in (tuple, list):
        if isinstance(value, list | tuple):
            items = arguments[:1] * len(value) if _is_uniform(annotation) else arguments
            if len(items) == len(value):
                return origin(map(_convert, value, items))
    elif origin is not None:
        if isinstance(value, dict):
            return {key: _convert(item, arguments[1]) for key, item in value.items()}
    elif annotation is int and (type(value) is int or (type(value) is float and value.is_integer())):
        if abs(value) >= 2**63:
            raise OverflowError
        return int(value)
    elif annotation is Any or type(value) is annotation:
        return value
    elif annotation is float and (value in INFINITIES or (type(value) is int and value.bit_length() <= 64)):
        return float(value)
    raise _MismatchError


def _describe(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return " or ".join(_describe(option) for option in arguments if option is not types.NoneType)
    if origin is typing.Literal:
        return " or ".join(map(spell, arguments))
    if origin in (tuple, list):
        length = "" if _is_uniform(annotation) else f"{len(arguments)} "
        noun = _NOUNS.get(arguments[0], "value") if len({*arguments} - {...}) == 1 else "value"
        return f"a list of {length}{noun}s"
    return "true or false" if annotation is bool else f"a {_NOUNS.get(annotation, 'table')}"


def _is_uniform(sequence: Any) -> bool:
    return typing.get_origin(sequence) is list or typing.get_args(sequence)[-1] is ...
