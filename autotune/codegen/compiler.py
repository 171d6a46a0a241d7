"""The C compiler, and the flags that every file is built with."""

import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from autotune.codegen import zig
from autotune.core.machine import ISAS, Isa
from autotune.util import children
from autotune.util.errors import AutotuneError, InputError

# The compiler may not fuse multiplies and adds. Kernels do so explicitly, so results match on any compiler.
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

# These override the user's flags. A static library's hidden symbols are made local, so that two libraries
# link into one program, and that works neither in LTO's bytecode nor on common symbols.
OBJECT_FLAGS = ("-fno-lto", "-fno-common")

# Each library binds to its own symbols, and is never unloaded because its threads may still be running.
LINK_FLAGS = ("-shared", "-pthread", "-Wl,-Bsymbolic", "-Wl,-z,nodelete", "-lm")

# __builtin_convertvector is the newest extension that all ISAs use.
_PROBE = """
typedef int ints __attribute__((vector_size(16)));
typedef float floats __attribute__((vector_size(16)));
floats probe(ints x);
floats probe(ints x) {
  __asm__("INSTRUCTION");
  return __builtin_convertvector(x, floats);
}
"""

_TIME_LIMIT = 300
_ADVICE = (
    "install GCC or Clang (Debian and Ubuntu: apt install build-essential; Fedora: dnf install gcc), "
    "or Zig's (pip install 'kernel-autotune[zig]'), or name one with --cc or $CC"
)
_USUAL_NAMES = ("cc", "gcc", "clang")

# What GCC, Clang and the binutils print when the system is at fault, not their input.
# Indented lines are skipped, because they quote the source.
_SYSTEM_FAILURE = re.compile(
    r"^(?=\S).*(No space left on device|Disk quota exceeded|File too large|size limit exceeded"
    r"|Read-only file system|Permission denied|Input/output error|Too many open files|cannot execute"
    r"|Resource temporarily unavailable|Cannot allocate memory|out of memory|memory exhausted"
    r"|\b(Killed|Terminated|Interrupt|Hangup)\b).*",
    re.MULTILINE,
)
_KILL_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGXCPU, signal.SIGXFSZ)


class ToolError(AutotuneError):
    """A tool failed for a reason other than its input, such as a signal or a full disk."""


class CompileError(AutotuneError):
    """A tool refused its input. The message holds what it printed."""


@dataclass(frozen=True)
class Compiler:
    command: str  # in shell syntax, so it may include flags
    version: str
    triple: str

    @classmethod
    def find(cls, cc: str | None = None) -> "Compiler":
        command = cc or os.environ.get("CC") or _default_command()
        try:
            words = shlex.split(command)
            if not words or not shutil.which(words[0]):
                raise InputError(f'the C compiler "{command}" was not found: {_ADVICE}')
            if os.sep in words[0] and not os.path.isabs(words[0]):  # it will be run from other folders
                command = shlex.join([os.path.abspath(words[0]), *words[1:]])
            about = run_tool(zig.adapted([*words, "--version"]))
            # Prefer the target that Clang prints here: Zig's -dumpmachine fails if it has a glibc version.
            target = re.search(r"^Target: (.+)", about, re.MULTILINE)
            triple = target[1] if target else run_tool([*words, "-dumpmachine"])
        except InputError:
            raise
        except (CompileError, ToolError, ValueError) as error:
            raise InputError(f'"{command}" does not work as a C compiler ({error}): {_ADVICE}') from None
        return cls(command, about.partition("\n")[0].strip(), triple.strip())

    @property
    def architecture(self) -> str:
        first = self.triple.partition("-")[0]
        return {"amd64": "x86_64", "arm64": "aarch64"}.get(first, first)

    @property
    def is_native(self) -> bool:
        return self.architecture == platform.machine()

    def require_target(self, isa: Isa, must_run: bool = False) -> None:
        """Fails if it cannot build the ISA or, with `must_run`, if this machine cannot run its code."""
        builds = f'the C compiler "{self.command}" builds for {self.architecture}'
        own = [each.name for each in ISAS.values() if each.architecture == self.architecture]
        if not own:
            raise InputError(f"{builds}, but only x86_64 and aarch64 are supported")
        if must_run and not self.is_native:
            raise InputError(
                f"{builds}, which this machine cannot run, so nothing can be timed; "
                f"choose another --cc, or tune with --isa {own[0]} --budget 0"
            )
        if isa.architecture not in (None, self.architecture):
            raise InputError(
                f"{builds}, but {isa.name} is an ISA of {isa.architecture}; name another with --cc, such as "
                f"{isa.architecture}-linux-gnu-gcc, or tune with --isa {', '.join(own)} or portable"
            )
        if refusal := _refusal(self, isa):
            raise InputError(
                f'the C compiler "{self.command}" cannot build {isa.name} ({refusal}); '
                f"that needs at least {isa.compilers}, and --cc names another compiler"
            )

    def best_of(self, isas: Sequence[Isa]) -> Isa:
        """The last that it is not too old for. Any other mismatch is left for `require_target` to explain."""
        if isas[-1].architecture != self.architecture:
            return isas[-1]
        return next((isa for isa in reversed(isas) if not _refusal(self, isa)), isas[0])

    def run(self, arguments: Sequence[str | Path], cwd: Path | None = None) -> str:
        return run_tool(zig.adapted([*shlex.split(self.command), *map(str, arguments)]), cwd)

    def archive(self, member: Path, result: Path) -> None:
        """Makes a static library, with the `ar` that goes with this compiler."""
        if launcher := zig.launcher(shlex.split(self.command)):
            program = [*launcher, "ar"]
        else:
            program = [self.run(["-print-prog-name=ar"]).strip() or "ar"]
        run_tool([*program, "rcs", result, member])


@cache
def _refusal(compiler: Compiler, isa: Isa) -> str | None:
    """The compiler's first error on a small file for the ISA, if there is one."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.c").write_text(_PROBE.replace("INSTRUCTION", isa.instruction))
        try:
            compiler.run([*isa.flags, *OBJECT_FLAGS, "-c", "probe.c", "-o", "probe.o"], cwd=Path(folder))
        except CompileError as error:
            lines = str(error).splitlines()
            return next((line for line in lines if "error" in line.lower()), lines[0])
    return None


def _default_command() -> str:
    for name in _USUAL_NAMES:
        if shutil.which(name):
            return name
    return shlex.join([program, "cc"]) if (program := zig.installed()) else _USUAL_NAMES[0]


def run_tool(command: Sequence[str | Path], cwd: Path | None = None) -> str:
    """Returns the tool's output. Its temporary files go in `cwd`, so that a kill leaves none elsewhere."""
    try:
        return _run_once(command, cwd)
    except ToolError:
        return _run_once(command, cwd)  # try once more, since a kill or a lack of memory may not recur


def _run_once(command: Sequence[str | Path], cwd: Path | None) -> str:
    scratch = dict.fromkeys(("TMPDIR", "ZIG_LOCAL_CACHE_DIR"), str(cwd.absolute())) if cwd else {}
    environment = os.environ | {"LC_ALL": "C"} | scratch
    try:
        done = children.run(command, _TIME_LIMIT, cwd=cwd, env=environment)
    except subprocess.TimeoutExpired:
        raise CompileError(f"{command[0]} did not finish within {_TIME_LIMIT} s") from None
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error.strerror}") from None
    if not done.returncode:
        return done.stdout
    ending = f"{command[0]}: {children.ending(done.returncode)}"
    if failure := _SYSTEM_FAILURE.search(done.stderr):
        raise ToolError(failure[0])
    if -done.returncode in _KILL_SIGNALS or done.returncode - 128 in _KILL_SIGNALS:  # a shell adds 128
        raise ToolError(ending)
    raise CompileError(done.stderr.strip() or ending)
