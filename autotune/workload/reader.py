"""Reads a workload file: its entries, their sweeps and their counts."""

import math
import os
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autotune.ops import Claim, Expression, Problem
from autotune.runtime._workloads import MAX_COUNT, MAX_ENTRIES, MAX_FILE_BYTES
from autotune.util.errors import InputError
from autotune.workload.entry import op_of, problem_from_entry, unknown
from autotune.workload.names import check_name, name_from_stem
from autotune.workload.sweeps import Sweep, expand
from autotune.workload.syntax import parse_toml
from autotune.workload.values import convert, spell

FORMAT = 1
PRESETS = Path(__file__).parent / "presets"


@dataclass(frozen=True)
class Workload:
    name: str
    counts: Mapping[Problem, int]  # calls per run of the user's program, in the file's order
    sweeps: Sequence[Sweep] = ()
    is_named: bool = False  # by its author, and not after its file

    def require_memory(self) -> None:
        """Refuses a problem that this machine has too little memory to measure."""
        available = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        for problem in self.counts:
            # The least that measuring it takes: each array three times, and once more in float64.
            values = sum(math.prod(array.shape) for array in (*problem.operands(), problem.output()))
            if (needed := 3 * problem.bytes() + 8 * values) > available:
                raise InputError(
                    f"measuring {problem.label()} needs at least {needed / 2**30:.3g} GiB, "
                    f"but this machine has {available / 2**30:.3g} GiB; tune a smaller shape"
                )


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def read_workload(source: str | Path) -> Workload:
    """Reads a TOML file, or the preset of that name."""
    path = _locate(source)
    with _at(str(source)):
        document = _parse(path)
        if (found := convert("format", document.pop("format", 1), int)) > FORMAT:
            raise InputError(f"it has format {found}, and this autotune reads up to {FORMAT}; upgrade it")
        for key in document:
            if key not in ("name", "kernel"):
                raise unknown("key", key, ("name", "kernel"))
        name = convert("name", document.get("name", name_from_stem(path.stem)), str)
        check_name(name)
        tables = document.get("kernel", [])
        if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            raise InputError("expected one or more kernels, each under a line [[kernel]]")

    counts: Counter[Problem] = Counter()
    claims: dict[str, tuple[Claim, int]] = {}
    first_spellings: dict[Hashable, Problem] = {}
    sweeps = []
    room = MAX_ENTRIES
    for number, table in enumerate(tables, start=1):
        place = f"{source}, kernel {number}"
        with _at(place):
            entries = expand(table, room)
        room -= len(entries)
        problems = []
        for entry in entries:
            with _at(place):
                op = op_of(entry)
            with _at(f"{place} ({op})"):
                count = _count(entry.pop("count", 1))
                problem = problem_from_entry(entry, path.parent)
                if claim := problem.claim():
                    for taken in claim.names:
                        _require_same(taken, claim, *claims.setdefault(taken, (claim, number)))
                problem = first_spellings.setdefault(_meaning(problem), problem)
                counts[problem] = min(counts[problem] + count, MAX_COUNT)
                problems.append(problem)
        if len(problems) > 1:
            sweeps.append(Sweep.of(table, problems))
    return Workload(name, dict(counts), sweeps, is_named="name" in document)


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        # A message may quote a value of any length.
        cause = re.sub(r"(?m)^(.{500}).{3,}(.{200})$", r"\1 … \2", str(error))
        raise InputError(f"{place}: {cause}") from None


def _meaning(problem: Problem) -> Hashable:
    """An expression keeps its user's spelling, so two that differ may still be the same problem."""
    if isinstance(problem, Expression):
        return problem.function, *problem.operands(), problem.output()
    return problem


def _locate(source: str | Path) -> Path:
    path = Path(source)
    if "\0" in str(source):
        raise InputError(f"{spell(str(source))} is no path, as it holds a NUL character")
    if path.suffix or len(path.parts) != 1 or (os.path.exists(path) and not os.path.isdir(path)):
        return path
    if (preset := path.name.strip().lower()) not in preset_names():
        raise InputError(f"{source}: no such file, and {unknown('preset', preset, preset_names())}")
    return PRESETS / f"{preset}.toml"


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        return parse_toml(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} is not UTF-8; a workload is a TOML file in UTF-8") from None


def _require_same(name: str, claim: Claim, first: Claim, first_number: int) -> None:
    if claim != first:
        other = "other inputs" if claim.arguments != first.arguments else f"another {first.noun}"
        raise InputError(
            f"kernel {first_number} already gives the name {spell(name)} to a function "
            f"with {other}; rename one of them"
        )


def _count(value: Any) -> int:
    count: int = convert("count", value, int)
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"count = {spell(value)} is not between 1 and {MAX_COUNT:.0e}")
    return count
