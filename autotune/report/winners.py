"""Says why a problem's winner won, from the figures that every release has recorded."""

from collections.abc import Sequence

from autotune.core.manifest import Parameters, TrialRecord
from autotune.report.gain import as_noise, as_ratio
from autotune.report.rows import Row


def trial_of(variant: Parameters, trials: Sequence[TrialRecord]) -> TrialRecord | None:
    return next((trial for trial in trials if trial.variant == variant), None)


def why_it_won(row: Row, trials: Sequence[TrialRecord], shares_layout: bool) -> str:
    """`shares_layout` is whether the problem is a model's layer with several thread counts."""
    kernel = row.kernel
    is_default = kernel.variant == kernel.default_variant
    if kernel.seconds is None:
        if is_default:
            return "No search has timed this problem, so the default ships."
        return "The winner is kept from an earlier tuning. It was verified, but not timed again."
    if is_default and kernel.trials == 1:
        return "Only the default was tried."
    sentences = [_choice(row, shares_layout), _result(row), _best_score(row, trials)]
    return " ".join(filter(None, sentences))


def _choice(row: Row, shares_layout: bool) -> str:
    kernel = row.kernel
    if kernel.spread is None and shares_layout:  # Only a confirmation records a spread.
        return (
            "The winner was not confirmed: either it is the best in the packed layout that this layer's "
            "thread counts must share, or it was leading when the search stopped."
        )
    if kernel.spread is None:
        return "The winner was leading when the search stopped, and was not confirmed."
    if kernel.variant == kernel.default_variant:
        return "The default stays, because no variant clearly beat it when the best few were timed again."
    return (
        "The winner came first in the confirmation, in which the best few variants are timed again, in turn."
    )


def _result(row: Row) -> str:
    if row.kernel.variant == row.kernel.default_variant:
        return ""
    if not (gain := row.gain):
        return "The default failed."
    speed = f"{as_ratio(gain.measured)} {as_noise(gain.measured_noise)}".strip()
    if gain.is_noise:
        return f"It ran at {speed} the default's speed, which is within the noise."
    if gain.measured < 1:
        return f"But it ran at only {speed} the default's speed; tune again with --retune."
    return f"It ran at {speed} the default's speed."


def _best_score(row: Row, trials: Sequence[TrialRecord]) -> str:
    winner = trial_of(row.kernel.variant, trials)
    if not (winner and winner.ratio):
        return ""
    ratio, number = min((trial.ratio, trial.number) for trial in trials if trial.ratio)
    if ratio == winner.ratio:
        return "It also had the best score of all trials."
    return (
        f"Trial {number + 1} had a better score, {as_ratio(1 / ratio)} against {as_ratio(1 / winner.ratio)}, "
        "but a score comes from a few rounds, and the best of many is partly luck."
    )
