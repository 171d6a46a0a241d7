"""How much of a model's gain came from precision, from tiles and from fusion."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from autotune.core.manifest import ModelRecord, RaceRecord
from autotune.report.gain import Gain


class Stage(NamedTuple):
    seconds: float  # with this kind of choice and those before it
    gain: Gain  # over the stage before


@dataclass(frozen=True)
class GainSplit:
    race: RaceRecord
    size: str  # the dimensions that tell it from the other raced sizes

    @property
    def total(self) -> Gain:
        return Gain.of(self.race.with_fusion, self.race.default)

    @property
    def stages(self) -> list[Stage]:
        """Precision, tiles and fusion, in that order. Their gains multiply to the total."""
        race = self.race
        times = pairwise([race.default, race.with_precision, race.with_tiles, race.with_fusion])
        return [Stage(after, Gain.of(after, before)) for before, after in times]


def gain_splits(model: ModelRecord | None) -> list[GainSplit]:
    races = sorted(model.races, key=lambda race: race.threads) if model else []

    def size(race: RaceRecord) -> str:
        own = [(name, n) for name, n in race.dims.items() if any(r.dims.get(name) != n for r in races)]
        return ", ".join(f"{name} = {n}" for name, n in own)

    return [GainSplit(race, size(race)) for race in races]
