"""A user's list of variants as a search space, with the library's ways to use threads added."""

import json
import math
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from autotune.core.machine import ISAS, Isa, Target
from autotune.core.space import Space, Value, Variant
from autotune.core.threads import all_threads, thread_group
from autotune.ops.custom.definition import ContractError

MAX_VARIANTS = 10_000

_WIDTHS = sorted({width.bits for isa in ISAS.values() for width in isa.widths})

# Our parameters have names that no key of the user's can have.
THREADS, CHUNKS = "(threads)", "(chunks)"
_OURS = {"threads": THREADS, "chunks": CHUNKS}


class Variants:
    def __init__(self, given: Any, isa: Isa) -> None:
        if isinstance(given, Mapping | str) or not isinstance(given, Iterable):
            raise ContractError(f"gave {given!r}, expected a list of dicts")
        listed = list(islice(given, MAX_VARIANTS + 1))
        if len(listed) > MAX_VARIANTS:
            raise ContractError(f"gave more than the limit of {MAX_VARIANTS:,} variants")
        self._listed: dict[frozenset[Any], tuple[Variant, Mapping[str, Any]]] = {}
        for settings in listed:
            variant = _as_variant(settings)
            if variant.get("bits", isa.bits) in [width.bits for width in isa.widths]:
                self._listed.setdefault(frozenset(variant.items()), (variant, dict(settings)))
        if not self._listed:
            raise ContractError(f"gave no variant for {isa.name}, whose vectors have up to {isa.bits} bits")

    def space(self, target: Target, may_share: bool, shares_by_default: bool) -> Space:
        # A product for each set of keys, or a move between two variants would mix them into a third.
        groups: dict[frozenset[str], list[Variant]] = {}
        for variant, _ in self._listed.values():
            groups.setdefault(frozenset(variant), []).append(variant)
        first = next(iter(groups.values()))[0]
        if not may_share or target.threads == 1:
            return Space(first, [[group] for group in groups.values()])
        sharing = [_renamed({"chunks": 1, **setting}) for setting in thread_group(target)]
        alone, together = sharing[0], _renamed(all_threads(target))
        usual, other = (together, alone) if shares_by_default else (alone, together)
        return Space({**first, **usual}, [[group, sharing] for group in groups.values()], [other])

    def settings(self, variant: Variant) -> Mapping[str, Any]:
        """The user's own dict, from which the variant came."""
        return self._listed[frozenset(theirs(variant).items())][1]


def theirs(variant: Variant) -> Variant:
    return {name: value for name, value in variant.items() if name not in _OURS.values()}


def ours(variant: Variant) -> dict[str, int]:
    return {plain: int(variant.get(name, 1)) for plain, name in _OURS.items()}


def _renamed(setting: Variant) -> Variant:
    return {name: setting[plain] for plain, name in _OURS.items()}


def _as_variant(settings: Any) -> Variant:
    if not isinstance(settings, Mapping) or not all(isinstance(name, str) for name in settings):
        raise ContractError(f"gave the variant {settings!r}, expected a dict whose keys are strings")
    if taken := settings.keys() & _OURS.values():
        raise ContractError(f"gave the key {min(taken)!r}, which the library adds itself")
    if settings.get("bits", _WIDTHS[0]) not in _WIDTHS:
        raise ContractError(f"gave bits = {settings['bits']!r}, expected a vector width: one of {_WIDTHS}")
    return {name: _as_value(name, value) for name, value in settings.items()}


def _as_value(name: str, value: Any) -> Value:
    """The search and the manifest hold numbers and words, so anything else is known by its JSON."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    try:
        return json.dumps(value, separators=(",", ":"))
    except (TypeError, ValueError):
        raise ContractError(
            f"gave {name} = {value!r}, expected a number, a string or a list of them"
        ) from None
