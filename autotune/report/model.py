"""The figures of a library's whole model, and of its steps."""

from dataclasses import dataclass

from autotune.core.bench_results import ModelRace, ModelTiming
from autotune.core.manifest import ModelRecord, StepRecord
from autotune.report.folder import Folder
from autotune.report.gain import TOO_NOISY, Gain


@dataclass(frozen=True)
class StepRow:
    number: int  # from 1, in the order of a run
    step: StepRecord
    threads: int | None = None  # None if the model was never timed
    seconds: float | None = None
    share: float | None = None
    scaling: Gain | None = None  # the gain over the model's fewest threads

    @property
    def band_rows(self) -> int | None:
        """None if it is not fused. A row without a thread count stands for the fewest on which it is."""
        bands = self.step.band_rows
        return bands.get(self.threads or min(bands, default=0)) or None


@dataclass(frozen=True)
class ModelGain:
    """Two times of a whole model that were taken in the same way."""

    ours: float
    theirs: float
    gain: Gain
    is_from_bench: bool  # or else each is the sum of its steps

    @property
    def excess_noise(self) -> float | None:
        return self.gain.noise if self.gain.noise >= TOO_NOISY else None


@dataclass(frozen=True)
class ModelSummary:
    threads: int
    seconds: float | None  # the sum of its steps, when the library was written
    race: ModelRace | None

    @property
    def gain(self) -> Gain | None:
        """The gain over the fastest peer."""
        race = self.race
        return self.gain_over(race.peers[race.fastest_peer]) if race and race.fastest_peer else None

    @property
    def excess_noise(self) -> float | None:
        """The noise against the fastest peer or another library, or our own, if that deserves a warning."""
        if not self.race:
            return None
        gains = [self.gain, *map(self.gain_over, self.race.libraries.values())]
        noise = max((gain.noise for gain in gains if gain), default=self.race.ours.spread / 2)
        return noise if noise >= TOO_NOISY else None

    @property
    def sizes(self) -> list[tuple[str, float, Gain]]:
        """If several were raced: each one's name, our time, and the gain over its fastest peer."""
        race = self.race
        if not race or not race.other_sizes:
            return []
        return [
            (race.name_of(size), size.ours.seconds, Gain.between(size.ours, size.peers[size.fastest_peer]))
            for size in race.sizes
            if size.fastest_peer
        ]

    def gain_over(self, theirs: ModelTiming) -> Gain:
        assert self.race
        return Gain.between(self.race.ours, theirs)

    def against(self, other: "ModelSummary") -> ModelGain | None:
        """A bench's time is never set against a sum of steps, which leaves out the call from Python."""
        if self.race and other.race:
            ours, theirs = self.race.ours, other.race.ours
            return ModelGain(ours.seconds, theirs.seconds, Gain.between(ours, theirs), is_from_bench=True)
        if self.seconds and other.seconds and (gain := Gain.of_steps(self.seconds, other.seconds)):
            return ModelGain(self.seconds, other.seconds, gain, is_from_bench=False)
        return None


def model_summaries(folder: Folder) -> list[ModelSummary]:
    model, races = folder.model, folder.bench.models
    seconds = {count: model.seconds(count) for count in model.thread_counts} if model else {}
    return [ModelSummary(count, seconds.get(count), races.get(count)) for count in sorted({*seconds, *races})]


def step_rows(model: ModelRecord | None) -> list[StepRow]:
    if model is None:
        return []
    steps, counts = list(enumerate(model.steps, start=1)), model.thread_counts
    if not counts:
        return [StepRow(number, step) for number, step in steps]
    rows = []
    for threads in counts:
        total = model.seconds(threads)
        for number, step in steps:
            seconds = step.seconds.get(threads)
            share = seconds / total if total and seconds is not None else None
            scaling = Gain.of_steps(seconds, step.seconds.get(counts[0])) if threads > counts[0] else None
            rows.append(StepRow(number, step, threads, seconds, share, scaling))
    return rows
