"""Which timings may be compared: those of one problem in the same circumstances, and so of one study."""

import hashlib
import itertools
import json
import shlex
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Self

from autotune.codegen import Compiler, fingerprint
from autotune.core.machine import Isa, Machine, Target
from autotune.core.problem import Problem
from autotune.core.space import Space
from autotune.search.store import FORMAT


def setup_of(machine: Machine, compiler: Compiler, isa: Isa, weights_in: str) -> tuple[str, ...]:
    """What a timing depends on, besides its problem and target. The host's name and cores do not count."""
    # GCC's version begins with the name that it was called by, and cc is no other compiler than gcc.
    name, bracket, release = compiler.version.partition(" (")
    version = release if bracket and " " not in name else compiler.version
    flags = itertools.dropwhile(lambda word: not word.startswith("-"), shlex.split(compiler.command))
    return machine.cpu, version, *flags, fingerprint(isa), weights_in


@dataclass(frozen=True)
class Identity:
    """A study's name is its subject, its circumstances, and a generation that --retune raises."""

    subject: str
    circumstances: str

    @classmethod
    def of(cls, problem: Problem, target: Target, space: Space, setup: Sequence[str]) -> Self:
        hardware = target.isa.name, astuple(target.caches)
        return cls(
            f"{problem.op}-t{target.threads}-{digest(problem.entry())}",
            digest(FORMAT, setup, hardware, problem.fingerprint(), space.default, space.products),
        )

    def name_among(self, names: Sequence[str], retune: bool) -> str:
        stem = f"{self.subject}-{self.circumstances}-"
        endings = (name.removeprefix(stem) for name in names if name.startswith(stem))
        generations = [int(ending) for ending in endings if ending.isdecimal()]
        return f"{stem}{max(generations) + retune if generations else 0}"

    def relatives(self, names: Sequence[str]) -> list[str]:
        """The studies of this subject: those in these circumstances first, and the newest first."""
        found = [name for name in reversed(names) if name.startswith(f"{self.subject}-")]
        return sorted(found, key=lambda name: self.circumstances not in name)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=dict).encode()).hexdigest()[:12]
