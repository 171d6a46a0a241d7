"""The C compiler, and the flags that every file is built with."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from autotune.errors import AutotuneError, InputError

# Kernels fuse multiplies and adds explicitly, so that their bytes do not depend on the compiler.
FLAGS = (
    "-std=gnu11",
    "-D_GNU_SOURCE",
    "-fPIC",
    "-pthread",
    "-fvisibility=hidden",
    "-ffp-contract=off",
    "-fno-math-errno",
)
OPTIMIZATION = "-O2"

# Each library keeps to its own symbols, and stays mapped because its threads may be running.
LINK_FLAGS = ("-shared", "-pthread", "-Wl,-Bsymbolic", "-Wl,-z,nodelete", "-lm")

_TIME_LIMIT = 300
_ADVICE = (
    "install GCC or Clang (Debian and Ubuntu: apt install build-essential; Fedora: dnf install gcc), "
    "or name one with --cc or $CC"
)


class CompileError(AutotuneError):
    """A tool refused its input. The message holds what it printed."""


@dataclass(frozen=True)
class Compiler:
    command: str  # as a shell would take it, so it may carry flags
    version: str
    triple: str

    @classmethod
    def find(cls, cc: str | None = None) -> "Compiler":
        command = cc or os.environ.get("CC") or "cc"
        try:
            words = shlex.split(command)
            if not words or not shutil.which(words[0]):
                raise InputError(f'the C compiler "{command}" was not found: {_ADVICE}')
            version, triple = (
                run_tool([*words, flag]).partition("\n")[0] for flag in ("--version", "-dumpmachine")
            )
        except InputError:
            raise
        except (CompileError, ValueError) as error:
            raise InputError(f'"{command}" does not work as a C compiler ({error}): {_ADVICE}') from None
        return cls(command, version.strip(), triple.strip())

    @property
    def architecture(self) -> str:
        return self.triple.partition("-")[0]

    def run(self, arguments: Sequence[str | Path], cwd: Path | None = None) -> str:
        return run_tool([*shlex.split(self.command), *arguments], cwd)

    def tool(self, name: str) -> str:
        """A program of the binutils that go with this compiler."""
        return self.run([f"-print-prog-name={name}"]).strip() or name


def run_tool(command: Sequence[str | Path], cwd: Path | None = None) -> str:
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIME_LIMIT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CompileError(f"{command[0]}: {error}") from None
    if done.returncode:
        raise CompileError(done.stderr.strip() or f"{command[0]} ended with status {done.returncode}")
    return done.stdout
