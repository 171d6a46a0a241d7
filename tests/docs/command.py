"""The `autotune` command as the manual's examples get it: the real one, but it measures nothing."""

import sys
from pathlib import Path

import typer

from autotune import pipeline
from autotune.cli import commands
from autotune.core.options import budget_seconds
from autotune.search.address import Address

_tune = pipeline.tune


def tune_at_once(*arguments, budget="3m", storage=None, **options):
    budget_seconds(budget)
    if storage:  # which is only parsed: no example may reach the host that it names
        Address(storage)
        storage = f"sqlite:///{Path('stand-in.db').resolve()}"
    return _tune(*arguments, budget=0, storage=storage, **options)


def parse(name, *arguments):
    typer.main.get_command(commands.app).commands[name].make_context(name, [*arguments])


if __name__ == "__main__":
    # The peers and other compilers may be missing here. tests/bench and tests/install run these.
    if sys.argv[1] == "bench" or "--cc" in sys.argv:
        parse(*sys.argv[1:])
    else:
        pipeline.tune = tune_at_once
        commands.main()
