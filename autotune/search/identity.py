"""Which timings may be compared: those of one problem in the same circumstances, and so of one study."""

import hashlib
import itertools
import json
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Self, get_args

from autotune.codegen import Compiler
from autotune.codegen.fingerprint import fingerprint
from autotune.core.machine import ISAS, Isa, Machine, Target
from autotune.core.problem import Problem
from autotune.core.space import Space
from autotune.measure.results import WeightsIn
from autotune.search.store import FORMAT
from autotune.util.errors import InputError

# The first release had one fingerprint for each ISA, of all its templates.
_VERSION_1_FINGERPRINTS = {
    "portable": "cf384a183f0043638eacfb14074757a9",
    "sse4": "efcccfc2ab4b222fb9f76393270c6032",
    "avx2": "b59dfb9ae84f7e227a16c249a301a45b",
    "avxvnni": "d4dc7df6c1b66d13ce7a75acdcdc6e1f",
    "avx512": "288c98bab6a529c61f101e82d873f3d9",
    "avx512vnni": "cbec106b18f644a62ed66d6a2d957b5e",
    "neon": "cf384a183f0043638eacfb14074757a9",
    "neondot": "80003ad363453e56808c873cb69de1bb",
}


@dataclass(frozen=True)
class Setup:
    """What a timing depends on, besides its problem and target. The host's name and cores do not count."""

    cpu: str = ""
    compiler: tuple[str, ...] = ()  # its version and the user's flags
    weights_in: WeightsIn = "l2"

    @classmethod
    def of(cls, machine: Machine, compiler: Compiler, weights_in: WeightsIn) -> Self:
        # GCC's version begins with the name that it was called by, but cc and gcc are the same compiler.
        name, bracket, release = compiler.version.partition(" (")
        version = release if bracket and " " not in name else compiler.version
        flags = itertools.dropwhile(lambda word: not word.startswith("-"), shlex.split(compiler.command))
        return cls(machine.cpu, (version, *flags), weights_in)


@dataclass(frozen=True)
class Identity:
    """A study's name is its subject, its circumstances, and a generation that --retune raises."""

    problem: Problem
    target: Target
    setup: Setup

    @cached_property
    def space(self) -> Space:
        return self.problem.space(self.target)

    @cached_property
    def subject(self) -> str:
        return subject_of(self.problem.op, self.problem.entry(), self.target.threads)

    @cached_property
    def circumstances(self) -> str:
        return self._digest(fingerprint(self.problem, self.space, self.target.isa), self.setup.weights_in)

    def name_among(self, names: Sequence[str], retune: bool) -> str:
        stem = f"{self.subject}-{self.circumstances}-"
        latest = max((generation(name) for name in names if name.startswith(stem)), default=0)
        return f"{stem}{latest + retune}"

    def relatives(self, names: Sequence[str]) -> list[str]:
        """The studies of this subject: those in these circumstances first, then the newest first."""
        found = [name for name in reversed(names) if name.startswith(f"{self.subject}-")]
        order = [self.circumstances, *map(circumstances, found)]
        return sorted(found, key=lambda name: (order.index(circumstances(name)), -generation(name)))

    def version_1_isa(self, name: str) -> Isa | None:
        """The ISA of a study that the first release made with this CPU, compiler and space, if it is one."""
        for isa in [self.target.isa, *(isa for isa in ISAS.values() if isa != self.target.isa)]:
            then = self if isa == self.target.isa else replace(self, target=replace(self.target, isa=isa))
            code = _VERSION_1_FINGERPRINTS.get(isa.name, "")
            with suppress(InputError):  # A user's op need not have variants for every ISA.
                if circumstances(name) in (then._digest(code, place) for place in get_args(WeightsIn)):
                    return isa
        return None

    def _digest(self, code: str, weights_in: WeightsIn) -> str:
        """`version_1_isa` relies on these parts and their order."""
        setup = self.setup.cpu, *self.setup.compiler, code, weights_in
        hardware = self.target.isa.name, astuple(self.target.caches)
        return digest(
            FORMAT, setup, hardware, self.problem.fingerprint(), self.space.default, self.space.products
        )


def subject_of(op: str, entry: Mapping[str, object], threads: int) -> str:
    return f"{op}-t{threads}-{digest(entry)}"


def circumstances(name: str) -> str:
    return name.rsplit("-", 2)[-2]


def generation(name: str) -> int:
    ending = name.rpartition("-")[2]
    return int(ending) if ending.isdecimal() else 0


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=dict).encode()).hexdigest()[:12]
