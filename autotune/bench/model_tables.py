"""Prints the race of a whole model."""

from textwrap import shorten

from rich.table import Table
from rich.text import Text

from autotune.bench.tables import WRONG, figure_column, new_table, ratio_text, word_column
from autotune.core.bench_results import ModelRace
from autotune.util import units
from autotune.util.console import plain_console

LONGEST_FAILURE = 300  # bench.json has all of it


def print_model_race(race: ModelRace) -> None:
    console = plain_console()
    console.print(f"\nThe whole model: {race.cpu}, {units.plural(race.threads, 'thread')}", style="bold")
    if race.versions:
        console.print(", ".join(f"{name} {version}" for name, version in race.versions.items()), style="bold")
    console.print("Ratio: their time ÷ ours; below 1, we lose.")
    console.print(
        "The outputs were not checked: that needs ONNX Runtime.\n"
        if race.ours.error is None
        else "Error: relative L2, against ONNX Runtime's unoptimized graph.\n"
    )
    console.print(_runs(race))
    if race.quantized and race.ours.error is not None:
        console.print("In 8 bits errors grow from single roundings, and that graph's own sums can saturate.")
    for peer, failure in race.failures.items():
        console.print(f"{peer} failed on the model: {shorten(failure, LONGEST_FAILURE)}")
    console.print("\nIn a fresh process: the imports, loading the model, and its first run.\n")
    console.print(_starts(race))


def _runs(race: ModelRace) -> Table:
    table = new_table(word_column("contestant"), *map(figure_column, ("time", "spread", "ratio", "error")))
    for name, timing in (("ours", race.ours), *race.peers.items(), *race.libraries.items()):
        is_ours, error = timing is race.ours, units.error(timing.error)
        table.add_row(
            name,
            units.call_time(timing.seconds),
            f"{timing.spread:.0%}",
            "" if is_ours else ratio_text(timing.seconds / race.ours.seconds),
            Text(f"{WRONG} {error}", style="bold red") if is_ours and not race.we_are_correct else error,
        )
    return table


def _starts(race: ModelRace) -> Table:
    figures = map(figure_column, ("time", "ratio", "after NumPy's import", "peak memory"))
    table = new_table(word_column("contestant"), *figures)
    for name, start in (("ours", race.start), *race.peer_starts.items()):
        table.add_row(
            name,
            units.call_time(start.seconds),
            "" if start is race.start else ratio_text(start.seconds / race.start.seconds),
            units.call_time(start.seconds - start.numpy_seconds),
            units.memory(start.peak_bytes),
        )
    return table
