"""Two libraries' models, as a whole and step by step."""

from collections import Counter
from dataclasses import dataclass

from autotune.report.folder import Folder
from autotune.report.gain import Gain
from autotune.report.model import ModelGain, StepRow, model_summaries, step_rows


@dataclass(frozen=True)
class StepPair:
    """Either side is None for a step that only the other model has."""

    a: StepRow | None
    b: StepRow | None

    @property
    def either(self) -> StepRow:
        row = self.a or self.b
        assert row
        return row

    @property
    def gain(self) -> Gain | None:
        """A's time over B's: above 1, B is faster."""
        return Gain.of_steps(self.b.seconds, self.a.seconds) if self.a and self.b else None

    @property
    def saved(self) -> float:
        """The seconds by which B is faster. A step that one side lacks takes no time there."""
        a, b = ((row and row.seconds) or 0.0 for row in (self.a, self.b))
        return a - b


def compare_models(a: Folder, b: Folder) -> dict[int, ModelGain]:
    """B against A, for each thread count on which both were timed in the same way."""
    first = {summary.threads: summary for summary in model_summaries(a)}
    common = [summary for summary in model_summaries(b) if summary.threads in first]
    return {ours.threads: gain for ours in common if (gain := ours.against(first[ours.threads]))}


def compare_steps(a: Folder, b: Folder) -> list[StepPair]:
    """On the thread counts that both were timed on, with the largest difference first."""
    if not (a.model and b.model):
        return []
    counts = set(a.model.thread_counts) & set(b.model.thread_counts)
    first, second = (_keyed([row for row in step_rows(x.model) if row.threads in counts]) for x in (a, b))
    pairs = [StepPair(first.get(key), second.get(key)) for key in first | second]
    return sorted(pairs, key=lambda pair: (pair.either.threads, -abs(pair.saved)))


def _keyed(rows: list[StepRow]) -> dict[object, StepRow]:
    """Steps may share a name and an op, so such twins are matched in their order."""
    seen: Counter[object] = Counter()
    keyed: dict[object, StepRow] = {}
    for row in rows:
        key = row.threads, row.step.name, row.step.label
        seen[key] += 1
        keyed[key, seen[key]] = row
    return keyed
