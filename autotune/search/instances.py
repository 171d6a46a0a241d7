"""Lets one sampler instance serve many studies, although Optuna's samplers cache one study's search space."""

import threading
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from optuna.samplers import BaseSampler

_LOCK = type(threading.Lock())


def for_one_study(sampler: BaseSampler) -> BaseSampler:
    """An instance of the user's own class is not copied, since they may read its state afterwards."""
    return deepcopy(sampler, dict(_locks(vars(sampler)))) if _is_optunas(sampler) else _Shared(sampler)


class _Shared(BaseSampler):
    """Calls the user's instance with this study's copies of the Optuna objects that it inherits or holds."""

    def __init__(self, sampler: BaseSampler) -> None:
        self._sampler = sampler
        parts = {name: value for name, value in vars(sampler).items() if _is_optunas(value)}
        self._parts = deepcopy(parts, dict(_locks(parts)))

    def infer_relative_search_space(self, *arguments: Any, **named: Any) -> Any:
        return self._call("infer_relative_search_space", *arguments, **named)

    def sample_relative(self, *arguments: Any, **named: Any) -> Any:
        return self._call("sample_relative", *arguments, **named)

    def sample_independent(self, *arguments: Any, **named: Any) -> Any:
        return self._call("sample_independent", *arguments, **named)

    def before_trial(self, *arguments: Any, **named: Any) -> None:
        self._call("before_trial", *arguments, **named)

    def after_trial(self, *arguments: Any, **named: Any) -> None:
        self._call("after_trial", *arguments, **named)

    def reseed_rng(self) -> None:
        self._call("reseed_rng")

    def _call(self, method: str, *arguments: Any, **named: Any) -> Any:
        self._swap_parts()
        try:
            return getattr(self._sampler, method)(*arguments, **named)
        finally:
            self._swap_parts()

    def _swap_parts(self) -> None:
        attributes = vars(self._sampler)
        for name, part in self._parts.items():
            attributes[name], self._parts[name] = part, attributes[name]


def _is_optunas(value: object) -> bool:
    return type(value).__module__.startswith(("optuna.samplers.", "optuna.search_space."))


def _locks(attributes: Mapping[str, Any]) -> Iterator[tuple[int, Any]]:
    """Entries for deepcopy's memo. Genetic samplers hold a lock, which cannot be copied but can be shared."""
    for value in attributes.values():
        if isinstance(value, _LOCK):
            yield id(value), value
        elif isinstance(value, BaseSampler):
            yield from _locks(vars(value))
