"""What the search did for each problem. The page draws it when the problem is unfolded."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from autotune.core.manifest import Parameters, TrialRecord
from autotune.report.folder import Folder

_LEAST_TRIALS = 6  # needed to tell which parameters mattered
_EXPLAINED_FAILURES = 8
_LONGEST_CAUSE = 700


class Searches:
    """Generated sources share most of their lines, so each distinct line is stored once."""

    def __init__(self, folder: Folder) -> None:
        self._lines: dict[str, int] = {}
        self._sources: dict[str, list[int] | None] = {}
        self._problems = []
        for index, kernel in enumerate(folder.manifest.kernels):
            if kernel.source not in self._sources:
                text = folder.source(kernel)
                self._sources[kernel.source] = None if text is None else self._stored(text)
            trials = folder.trials.get(index, [])
            self._problems.append(
                {
                    "entry": kernel.problem,
                    "variant": _spelled(kernel.variant),
                    "source": kernel.source,
                    "defaultSeconds": kernel.default_seconds,
                    "trials": [_trial(trial) for trial in trials if trial.ratio],
                    "importance": importance(trials),
                    "failures": self._failures([trial for trial in trials if trial.status != "ok"]),
                }
            )

    def data(self) -> dict[str, Any]:
        return {"problems": self._problems, "sources": self._sources, "lines": list(self._lines)}

    def _stored(self, text: str) -> list[int]:
        return [self._lines.setdefault(line, len(self._lines)) for line in text.splitlines()]

    def _failures(self, trials: Sequence[TrialRecord]) -> list[dict[str, Any]]:
        """Groups the failed trials by cause. After the first few causes, only their status is kept."""
        groups: dict[tuple[str, str], list[str]] = {}
        for trial in trials:
            cause = trial.status, trial.detail[:_LONGEST_CAUSE] + "…" * (len(trial.detail) > _LONGEST_CAUSE)
            if cause not in groups and len(groups) >= _EXPLAINED_FAILURES:
                cause = trial.status, "trials.jsonl has the details."
            groups.setdefault(cause, []).append(_spelled(trial.variant))
        return [
            {"status": status, "detail": self._stored(detail), "variants": variants}
            for (status, detail), variants in groups.items()
        ]


def importance(trials: Sequence[TrialRecord]) -> dict[str, float]:
    """The share of the variance of log time that each parameter explains alone, beyond what chance would."""
    timed = [(trial.variant, math.log(trial.ratio)) for trial in trials if trial.ratio]
    if len(timed) < _LEAST_TRIALS:
        return {}
    total = _squares([time for _, time in timed])
    shares = {}
    for name in dict.fromkeys(name for variant, _ in timed for name in variant):
        groups = defaultdict(list)
        for variant, time in timed:
            groups[variant.get(name)].append(time)
        if total and 1 < len(groups) < len(timed):
            within = sum(map(_squares, groups.values())) / (len(timed) - len(groups))
            shares[name] = round(max(0.0, 1 - within / (total / (len(timed) - 1))), 3)
    return dict(sorted(shares.items(), key=lambda pair: -pair[1]))


def _squares(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return sum((value - mean) ** 2 for value in values)


def _trial(trial: TrialRecord) -> list[Any]:
    ratio = float(f"{trial.ratio:.4g}")
    return [trial.number + 1, ratio, trial.tile, trial.variant.get("bits", 0), trial.description]


def _spelled(variant: Parameters) -> str:
    return " ".join(f"{name}={value}" for name, value in variant.items())
