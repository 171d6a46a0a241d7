"""The C sources of a library: plain files, expanded templates and the dispatch tables."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from autotune.codegen import CompileError, Unit
from autotune.codegen.api import INTERNAL_PREFIX, api_header, declarations
from autotune.codegen.render import Source, plain_files, render, render_unit
from autotune.core.machine import Caches, Isa, Target
from autotune.ops import FAMILIES, Default, Problem, Variant, support_units
from autotune.util.errors import InputError

HARNESS = "harness/"
STEPS_FILE = "steps.c"


@dataclass(frozen=True)
class Winner:
    problem: Problem
    threads: int
    variant: Variant


@dataclass(frozen=True)
class _Row:
    unit: Unit
    variant: Variant
    threads: int
    parameters: Variant  # among which its C record finds its fields

    @classmethod
    def of(cls, winner: Winner, isa: Isa) -> "_Row":
        problem, variant = winner.problem, winner.variant
        return cls(problem.unit(variant, isa), variant, winner.threads, problem.arguments(variant))

    @property
    def json(self) -> str:
        return json.dumps(dict(self.variant))

    @property
    def arguments(self) -> Variant:
        return run_time_arguments(self.parameters, self.threads)


def run_time_arguments(variant: Variant, threads: int) -> Variant:
    """The fields of a variant's C record. The other parameters are compiled into its unit."""
    arguments = {name: value for name, value in variant.items() if name in _record_fields()}
    if arguments.get("threads") == threads > 1:
        del arguments["threads"]  # a variant that won with all threads takes more if it is given more
    return arguments


def headers(*prefixes: str) -> dict[str, str]:
    public = {f"{prefix}.h": api_header(prefix) for prefix in prefixes}
    return {**public, **plain_files(".h"), "api.h": api_header(INTERNAL_PREFIX)}


def ships(path: str) -> bool:
    return not path.startswith((HARNESS, "package/"))


def library_sources(
    isa: Isa,
    caches: Caches,
    thread_counts: Sequence[int],
    winners: Sequence[Winner],
    problems: Sequence[Problem] = (),
    model: Source | None = None,
) -> list[Source]:
    """All of a library's C files but its exports, which alone depend on its name."""
    support = support_units(isa)
    winner_rows = [(winner.problem.signature(), _Row.of(winner, isa)) for winner in winners]
    default_rows = [
        (default, _Row(default.unit, default.variant, threads, default.variant))
        for threads in sorted(set(thread_counts))
        for default in _defaults(Target(isa, caches, threads), problems)
    ]
    used = [*support.all(), *(row.unit for _, row in (*winner_rows, *default_rows))]
    units = list({unit.symbol: unit for unit in used}.values())
    tables = render(
        "package/tables.c.j2",
        isa=isa,
        caches=caches,
        threads=max(thread_counts),
        support=support,
        units=units,
        winners=winner_rows,
        defaults=default_rows,
    )
    return [
        *(_rendered(unit, isa) for unit in units),
        *(Source(path, text) for path, text in plain_files(".c").items() if ships(path)),
        Source("tables.c", tables),
        model or Source(STEPS_FILE, render("package/none.c.j2")),
    ]


def _rendered(unit: Unit, isa: Isa) -> Source:
    try:
        return render_unit(unit, isa)
    except CompileError as error:  # in a user's template, for an ISA on which nothing could try it
        raise InputError(str(error)) from None


def _defaults(target: Target, problems: Sequence[Problem]) -> list[Default]:
    rows = [row for family in FAMILIES for row in family.defaults(target)]
    built_in = [row for index, row in enumerate(rows) if row not in rows[:index]]  # families share some
    definers = {function.name: problem for problem in problems if (function := problem.defines())}
    return [*built_in, *(row for problem in definers.values() for row in problem.own_defaults(target))]


@cache
def _record_fields() -> frozenset[str]:
    return frozenset(re.findall(r"(\w+)[,;]", declarations(plain_files(".h")["runtime/core/variant.h"])))
