"""What the search did for each problem. The page draws it when the problem is unfolded."""

import json
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from autotune.core.manifest import Parameters, TrialRecord
from autotune.report.folder import Folder
from autotune.report.rows import Row
from autotune.report.winners import trial_of, why_it_won

_LEAST_TRIALS = 6  # needed to tell which parameters mattered
_EXPLAINED_FAILURES = 8
_LONGEST_CAUSE = 700


class Searches:
    """Generated sources share most of their lines, so each distinct line is stored once."""

    def __init__(self, folder: Folder, rows: Sequence[Row]) -> None:
        self._lines: dict[str, int] = {}
        self._sources: dict[str, list[int] | None] = {}
        self._problems = {}
        shares_layout = folder.model is not None and len(folder.manifest.thread_counts) > 1
        for row in rows:
            kernel, trials = row.kernel, folder.trials.get(row.index, [])
            if kernel.source not in self._sources:
                text = folder.source(kernel)
                self._sources[kernel.source] = None if text is None else self._stored(text)
            self._problems[row.index] = {
                "entry": json.dumps(kernel.problem, ensure_ascii=False),
                "winner": _marked(trial_of(kernel.variant, trials)) | {"description": kernel.description},
                "default": _marked(trial_of(kernel.default_variant, trials)),
                "reason": why_it_won(row, trials, shares_layout),
                "parameters": _spelled(kernel.variant),
                "source": kernel.source,
                "defaultSeconds": kernel.default_seconds,
                "trials": [_trial(trial) for trial in trials if trial.ratio],
                "importance": importance(trials),
                "failures": self._failures([trial for trial in trials if trial.status != "ok"]),
            }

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
            groups.setdefault(cause, []).append(trial.description or _spelled(trial.variant))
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


def tile_name(trial: TrialRecord) -> str:
    """The tile in the words of the trial's description, which is how the tables and the CLI name it.

    The stored tile counts vectors where the description counts elements: "6×2v" for "6×16 256b".
    """
    words, width = trial.description.split(), f"{trial.variant.get('bits')}b"
    if width not in words:  # a user's op, whose tile is already a part of its description
        return trial.tile
    place = words.index(width)
    has_size = place > 0 and words[place - 1][0].isdigit()
    # Elementwise kernels have no size before their width, and their unrolling follows it.
    return " ".join(words[:place] if has_size else words[:place] + words[place + 1 : place + 2])


def _trial(trial: TrialRecord) -> list[Any]:
    ratio = float(f"{trial.ratio:.4g}")
    return [trial.number + 1, ratio, tile_name(trial), trial.variant.get("bits", 0), trial.description]


def _marked(trial: TrialRecord | None) -> dict[str, Any]:
    return {"number": trial.number + 1, "description": trial.description} if trial else {}


def _spelled(variant: Parameters) -> str:
    return " ".join(f"{name}={value}" for name, value in variant.items())
