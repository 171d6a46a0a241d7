"""The figures of a library's whole model, and of its steps."""

from dataclasses import dataclass

from autotune.core.bench_results import ModelRace, ModelTiming
from autotune.core.manifest import ModelRecord, StepRecord
from autotune.report.folder import Folder
from autotune.report.rows import Gain
from autotune.report.summary import TOO_NOISY


@dataclass(frozen=True)
class StepRow:
    number: int  # from 1, in the order of a run
    step: StepRecord
    threads: int | None  # None if the model was never timed
    seconds: float | None
    share: float | None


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
    def is_too_noisy(self) -> bool:
        return self.gain is not None and self.gain.is_noise and self.gain.noise >= TOO_NOISY

    def gain_over(self, theirs: ModelTiming) -> Gain:
        assert self.race
        return Gain.between(self.race.ours, theirs)


def model_summaries(folder: Folder) -> list[ModelSummary]:
    model, races = folder.model, folder.bench.models
    seconds = {count: model.seconds(count) for count in model.thread_counts} if model else {}
    return [ModelSummary(count, seconds.get(count), races.get(count)) for count in sorted({*seconds, *races})]


def step_rows(model: ModelRecord | None) -> list[StepRow]:
    if model is None:
        return []
    steps = list(enumerate(model.steps, start=1))
    if not model.thread_counts:
        return [StepRow(number, step, None, None, None) for number, step in steps]
    rows = []
    for threads in model.thread_counts:
        total = model.seconds(threads)
        for number, step in steps:
            seconds = step.seconds.get(threads)
            share = seconds / total if total and seconds is not None else None
            rows.append(StepRow(number, step, threads, seconds, share))
    return rows
