"""Prints a run: a row for each problem, then the summary."""

from collections.abc import Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

from autotune.bench.summary import summarize
from autotune.core.bench_results import Race, Run, Timing
from autotune.util.console import UNLIMITED_WIDTH, plain_console
from autotune.util.units import UNKNOWN, plural

WRONG = "✗"
INEXACT = "≈"


def print_run(run: Run) -> None:
    console = plain_console()
    peers = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    console.print(f"\n{run.cpu}, {plural(run.threads, 'thread')}\n{peers}", style="bold")
    console.print("Times in µs. Ratio: the fastest peer's time ÷ ours; below 1, we lose.\n")
    # 8-bit work has other peers, so it gets a table of its own.
    for is_8_bit in (False, True):
        if races := [race for race in run.races if (race.ours.exact is not None) == is_8_bit]:
            names = [name for name in run.versions if any(name in race.peers for race in races)]
            table = _races(races, names, in_full=True)
            width = console.measure(table, options=console.options.update_width(UNLIMITED_WIDTH)).maximum
            console.print(table if width <= console.width else _races(races, names, in_full=False))
            console.line()
    if any(x.correct and x.exact is False for race in run.races for x in race.peers.values()):
        console.print(f"{INEXACT} marks an output that was not exact.")
    if not all(race.we_are_correct and all(x.correct for x in race.peers.values()) for race in run.races):
        console.print(f"{WRONG} marks a wrong output.")
    for race in run.races:
        for peer, failure in race.failures.items():
            console.print(f"{peer} failed on {race.label}: {failure}")
    console.line()
    console.print(_summary(run))


def format_ratio(ratio: float | None) -> str:
    return UNKNOWN if ratio is None else f"{ratio:.2f}"


def _races(races: Sequence[Race], peers: Sequence[str], in_full: bool) -> Table:
    """In full, with every peer's time and the fastest one's form; else with that one's time alone."""
    has_untuned = any(race.untuned for race in races)
    has_float32 = any(race.float32 for race in races)
    figures = ["ours", *(peers if in_full else ["peer"]), "ratio"]
    table = new_table(word_column("problem"), *map(figure_column, figures), word_column("fastest peer"))
    if has_float32:
        table.add_column("float32", justify="right", overflow="fold")
    if has_untuned:
        table.add_column("untuned", justify="right", no_wrap=True)
    for race in races:
        fastest = race.fastest_peer or UNKNOWN
        times = [_time(race.peers.get(peer)) for peer in (peers if in_full else [fastest])]
        if in_full and race.peers:
            fastest += f" ({race.peers[fastest].form})"
        float32 = [_time(race.float32)] if has_float32 else []
        untuned = [_untuned(race)] if has_untuned else []
        table.add_row(
            race.label, _time(race.ours), *times, ratio_text(race.ratio), fastest, *float32, *untuned
        )
    return table


def _summary(run: Run) -> Table:
    figures = map(figure_column, ("cases", "geometric mean", "worst"))
    table = new_table(word_column("work"), word_column("against"), *figures, word_column("worst case"))
    for row in summarize(run):
        table.add_row(
            row.work, row.against, str(row.count), ratio_text(row.mean), ratio_text(row.worst), row.worst_case
        )
    return table


def new_table(*columns: Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def word_column(header: str) -> Column:
    return Column(header, overflow="fold")


def figure_column(header: str) -> Column:
    return Column(header, justify="right", overflow="fold")


def _time(timing: Timing | None) -> Text:
    if timing is None:
        return Text(UNKNOWN)
    microseconds = timing.seconds * 1e6
    decimals = 2 if microseconds < 10 else 1 if microseconds < 1000 else 0
    return _marked(f"{microseconds:.{decimals}f}", timing)


def _untuned(race: Race) -> Text:
    if race.untuned is None:
        return Text(UNKNOWN)
    return _marked(f"{format_ratio(race.untuned_ratio)} {race.untuned.form}", race.untuned)


def _marked(text: str, timing: Timing) -> Text:
    if not timing.correct:
        return Text(f"{WRONG} {text}", style="bold red")
    return Text(f"{INEXACT} {text}", style="yellow") if timing.exact is False else Text(text)


def ratio_text(ratio: float | None) -> Text:
    color = "" if ratio is None else "green" if round(ratio, 2) >= 1 else "red"
    return Text(format_ratio(ratio), style=color)
