"""The map skeleton: one function applied to each element. Its kernels and their search space."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from autotune.core.fields import words
from autotune.core.machine import Isa, Target
from autotune.core.problem import Default, Problem
from autotune.core.space import Space, Variant, choices
from autotune.core.threads import all_threads, describe_threads, thread_group
from autotune.core.unit import Unit
from autotune.ops.elementwise.functions import ScalarFunction

_CHEAP, _LIGHT, _HEAVY = 8, 32, 60  # instructions a vector
_AHEAD = 256  # floats


@dataclass(frozen=True)
class MapKernel:
    function: ScalarFunction
    unroll: int
    # The sets of inputs, as bit masks, that get a loop of their own for being constant along a row.
    fast_patterns: tuple[int, ...]

    def prefetched(self, lanes: int) -> range:
        """Offsets of the input's lines to ask for. Long arithmetic hides the next loads from the CPU."""
        return range(_AHEAD, _AHEAD + self.unroll * lanes * (self.function.cost > _CHEAP), 16)

    @property
    def has_other_patterns(self) -> bool:
        return len(self.fast_patterns) < (1 << len(self.function.arguments)) - 1


class Map(Problem):
    @property
    @abstractmethod
    def function(self) -> ScalarFunction: ...

    def space(self, target: Target) -> Space:
        # Streaming only pays for arrays that the nearer caches cannot hold.
        return self.map_space(target, may_stream=self.output().bytes > target.caches.l2)

    def map_space(self, target: Target, may_stream: bool) -> Space:
        default, isa = self.default(target), target.isa
        streams = [False, True] if may_stream else [default["stream"]]
        cheap = self.function.cost <= _CHEAP
        groups = choices(
            bits=[width.bits for width in isa.widths if cheap or 2 * width.bits >= isa.bits],
            unroll=[1, 2, 4, 6, 8] if self.function.cost <= _LIGHT else [1, 2, 4],
            stream=streams,
        )
        hints: list[Variant] = [
            {"stream": not default["stream"]},
            {"unroll": 6},
            {"threads": 1},
            {"chunks": 4},
        ]
        return Space(default, [[*groups, thread_group(target)]], hints)

    def describe(self, variant: Variant) -> str:
        return words(
            f"{variant['bits']}b u{variant['unroll']}",
            variant["stream"] and "stream",
            describe_threads(variant),
        )

    def flops(self) -> int:
        return 0


def map_unit(function: ScalarFunction, patterns: tuple[int, ...], variant: Variant, isa: Isa) -> Unit:
    width, unroll = isa.width(int(variant["bits"])), int(variant["unroll"])
    symbol = f"map_f32_{function.name}_{width.header}_unroll{unroll}"
    return Unit(
        "kernels/elementwise/map_f32.c.j2", symbol, "map_kernel", width, MapKernel(function, unroll, patterns)
    )


def map_defaults(
    kind: str, function: ScalarFunction, patterns: tuple[int, ...], target: Target
) -> Iterator[Default]:
    unroll = (
        8 if function.cost <= 4 else 4 if function.cost <= _LIGHT else 2 if function.cost <= _HEAVY else 1
    )
    # Dividers are narrower than 512 bits, so the widest vectors would only lower the clock.
    widths = [width.bits for width in target.isa.widths]
    bits = 256 if function.name in ("divide", "reciprocal") and 256 in widths else target.isa.bits
    variant = {"bits": bits, "unroll": unroll, "stream": False, **all_threads(target)}
    unit = map_unit(function, patterns, variant, target.isa)
    # With its input, such an output would push all else out of the caches, and still not stay there.
    yield Default(
        kind, variant | {"stream": True}, unit, min_volume=max(target.caches.l3, 4 * target.caches.l2) // 8
    )
    yield Default(kind, variant, unit)
