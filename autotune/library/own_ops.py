"""What a library needs for its workload's own ops: their functions, and a note of where they came from."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from autotune.codegen import CompileError
from autotune.codegen.objects import ObjectCache
from autotune.codegen.render import Source
from autotune.library.elf import Elf
from autotune.library.static_data import refuse_static_data
from autotune.ops import Custom, Problem
from autotune.util.errors import InputError

ORIGINS_FILE = "ops.json"


class Origin(msgspec.Struct, frozen=True):
    """Of one `op = "FILE.py:CLASS"`. Only `autotune bench` reads it, to find the reference."""

    folder: str  # the workload's, when it was tuned
    fingerprint: str


@dataclass(frozen=True)
class OwnOp:
    """What the templates of a library read of one function."""

    name: str
    entries: tuple[Custom, ...]

    @property
    def arguments(self) -> tuple[str, ...]:
        return tuple(operand.name for operand in self.entries[0].operands())

    def python_arguments(self, entry: Custom) -> str:
        """Those of an Entry, in runtime/_custom.py."""
        inputs = [(operand.shape, operand.dtype) for operand in entry.operands()]
        return f"{inputs}, _json.loads({json.dumps(entry.keywords())!r}), {entry.field_words!r}"


def own_ops(problems: Iterable[Problem]) -> tuple[OwnOp, ...]:
    entries: dict[str, list[Custom]] = {}
    for problem in dict.fromkeys(problems):
        if isinstance(problem, Custom):
            entries.setdefault(problem.op, []).append(problem)
    return tuple(OwnOp(name, tuple(each)) for name, each in entries.items())


def origins_file(ops: Sequence[OwnOp]) -> dict[str, bytes]:
    definitions = [op.entries[0].definition for op in ops]
    origins = {each.op: Origin(str(each.folder), each.fingerprint) for each in definitions}
    return {ORIGINS_FILE: json.dumps(msgspec.to_builtins(origins), indent=2).encode() + b"\n"} if ops else {}


def read_origins(library: Path) -> dict[str, Origin]:
    """Nothing, if the file is missing or damaged."""
    try:
        return msgspec.convert(json.loads((library / ORIGINS_FILE).read_bytes()), dict[str, Origin])
    except (OSError, ValueError, msgspec.ValidationError):
        return {}


def kept_apart(source: Source, cache: ObjectCache) -> Source:
    """A template is linked in once for each entry, so what it does not declare static gets a prefix."""
    if not source.body:
        return source
    try:
        compiled = cache.compile(source)
        refuse_static_data(source, cache)  # also for an ISA that nothing here can run
    except CompileError as error:
        raise InputError(source.explain(error)) from None
    symbol = Path(source.path).stem
    defined = sorted(Elf(compiled).defined_globals())
    names = [name for name in defined if re.fullmatch(r"[A-Za-z]\w*", name) and name != symbol]
    return replace(source, text="".join(f"#define {name} {symbol}_{name}\n" for name in names) + source.text)
