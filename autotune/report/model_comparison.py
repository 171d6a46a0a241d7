"""Two libraries' models, as a whole and step by step."""

from collections import Counter, defaultdict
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
    if a.model.dims == b.model.dims:
        pairs = _joined_across_precisions(pairs)
    return sorted(pairs, key=lambda pair: (pair.either.threads, -abs(pair.saved)))


def tolerances_differ(a: Folder, b: Folder) -> bool:
    """Equal numbers differ too, if only one is by the user's metric."""
    if not (a.model and b.model):
        return False
    if a.model.tolerance != b.model.tolerance:
        return True
    return a.model.tolerance is not None and a.model.has_metric != b.model.has_metric


def counts_with_other_bands(pairs: list[StepPair]) -> set[int | None]:
    """The thread counts on which the two models are not fused alike."""
    return {p.either.threads for p in pairs if (p.a and p.a.band_rows) != (p.b and p.b.band_rows)}


def _joined_across_precisions(pairs: list[StepPair]) -> list[StepPair]:
    """An op's label names its precision, so a layer in two precisions can be matched only by its name."""
    only_b: defaultdict[object, list[StepRow]] = defaultdict(list)
    for row in (pair.either for pair in pairs if not pair.a):
        only_b[row.threads, row.step.name].append(row)
    joined = [pair for pair in pairs if pair.a and pair.b]
    for row in (pair.either for pair in pairs if not pair.b):
        namesakes = only_b[row.threads, row.step.name]
        match = next((other for other in namesakes if other.step.precision != row.step.precision), None)
        if match:
            namesakes.remove(match)
        joined.append(StepPair(row, match))
    return joined + [StepPair(None, row) for rows in only_b.values() for row in rows]


def _keyed(rows: list[StepRow]) -> dict[object, StepRow]:
    """Steps may share a name and an op, so such twins are matched in their order."""
    seen: Counter[object] = Counter()
    keyed: dict[object, StepRow] = {}
    for row in rows:
        key = row.threads, row.step.name, row.step.label
        seen[key] += 1
        keyed[key, seen[key]] = row
    return keyed
