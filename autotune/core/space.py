"""A search space that holds valid variants only, without listing them."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

Value = bool | int | float | str
Variant = Mapping[str, Value]

# Settings of parameters that constrain each other, such as the tiles that fit the registers.
Group = Sequence[Variant]


def choices(**parameters: Sequence[Value]) -> list[Group]:
    """A group for each parameter that is free of all the others."""
    return [[{name: value} for value in values] for name, values in parameters.items()]


@dataclass(frozen=True)
class Space:
    """A union of products. A variant takes one setting from each group of one product.

    Products may have different parameters, as the algorithms of a convolution do.
    """

    default: Variant
    products: Sequence[Sequence[Group]]
    favourites: Sequence[Variant] = ()  # hints that often win; snap() completes them

    def __len__(self) -> int:
        return sum(math.prod(map(len, product)) for product in self.products)

    def __iter__(self) -> Iterator[Variant]:
        for product in self.products:
            yield from map(_merge, itertools.product(*product))

    def __contains__(self, variant: Variant) -> bool:
        return self.snap(variant) == variant

    @cached_property
    def axes(self) -> dict[str, list[Value]]:
        """Each parameter's values: numbers in rising order, words as they were listed."""
        found: dict[str, dict[Value, None]] = {}
        for group in itertools.chain.from_iterable(self.products):
            for setting in group:
                for name, value in setting.items():
                    found.setdefault(name, {})[value] = None
        return {
            name: list(values) if any(isinstance(value, str) for value in values) else sorted(values)
            for name, values in found.items()
        }

    def sample(self, generator: random.Random) -> Variant:
        """A variant drawn uniformly."""
        sizes = [math.prod(map(len, product)) for product in self.products]
        return _merge([generator.choice(group) for group in generator.choices(self.products, sizes)[0]])

    def snap(self, wish: Variant) -> Variant:
        """The variant nearest to `wish`. What it leaves open is as near to the default as can be."""

        def misfit(setting: Variant) -> tuple[float, float]:
            return _distance(setting, wish), _distance(setting, self.default)

        def rank(settings: Sequence[Variant]) -> tuple[float, ...]:
            # A product's first group names its algorithm, which outweighs all other parameters.
            # Next come the wishes that it has no parameter for, which misfit() cannot see.
            variant = _merge(settings)
            return _distance(settings[0], wish), len(wish.keys() - variant.keys()), *misfit(variant)

        nearest = [[min(group, key=misfit) for group in product] for product in self.products]
        return _merge(min(nearest, key=rank))

    def neighbours(self, variant: Variant) -> list[Variant]:
        """The variants that differ from `variant` in one group, or in their product.

        The groups take turns, each with its nearest settings first, so that a large group does not
        keep the others waiting. It does get more turns.
        """
        found: list[tuple[float, Variant]] = []
        for product in self.products:
            base = Space(self.default, [product]).snap(variant)
            if base != variant:
                found.append((0.0, base))
                continue
            for group in product:
                others = [other for setting in group if (other := {**base, **setting}) != variant]
                others.sort(key=lambda other: _distance(other, variant))
                found += [(rank / math.sqrt(len(others)), other) for rank, other in enumerate(others)]
        return [other for _, other in sorted(found, key=lambda pair: pair[0])]


def _merge(settings: Sequence[Variant]) -> Variant:
    return {name: value for setting in settings for name, value in setting.items()}


def _distance(setting: Variant, wish: Variant) -> float:
    return sum(_gap(value, wish[name]) for name, value in setting.items() if name in wish)


def _gap(a: Value, b: Value) -> float:
    if a == b:
        return 0.0
    if isinstance(a, str) or isinstance(b, str) or min(a, b) <= 0:
        return 1.0
    return abs(math.log2(a / b))
