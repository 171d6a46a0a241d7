"""Makes Zig's Clang, which the `zig` extra installs, behave like a system compiler."""

import importlib.util
import platform
import re
from collections.abc import Sequence
from pathlib import Path

_PROGRAMS = ("zig", "python-zig", "ziglang")  # the last is for `python -m ziglang`

# A library needs nothing newer than glibc 2.34, and Zig refuses a version that it does not know.
_NEWEST_GLIBC = 34

# By default Zig adds debug information, with this machine's paths, and spends a register on a frame pointer.
_DEFAULTS = ("-g0", "-fomit-frame-pointer")


def installed() -> str | None:
    package = importlib.util.find_spec("ziglang")
    return str(Path(package.origin).with_name("zig")) if package and package.origin else None


def launcher(words: Sequence[str]) -> list[str] | None:
    """The words before `cc`, if the command is Zig's."""
    for index, word in enumerate(words[1:], start=1):
        if word == "cc" and Path(words[index - 1]).name in _PROGRAMS:
            return list(words[:index])
    return None


def adapted(words: Sequence[str]) -> list[str]:
    """Rewrites a command line for Zig, and leaves that of any other compiler unchanged."""
    if not (start := launcher(words)):
        return list(words)
    arguments = [_with_mcpu(word) for word in words[len(start) + 1 :]]
    # Without a target, Zig uses every feature of this CPU, even in code that must run on any CPU.
    has_target = any(word == "-target" or word.startswith("--target") for word in arguments)
    if "-shared" in arguments and not any(word.startswith("-g") for word in arguments):
        arguments.append("-s")  # Zig's start-up code has debug information even with -g0
    return [*start, "cc", *([] if has_target else ["-target", _this_system()]), *_DEFAULTS, *arguments]


def _with_mcpu(flag: str) -> str:
    """Zig reads -march as the name of a CPU, so an Arm architecture must be given with -mcpu."""
    return re.sub(r"^-march=arm(v\d)\.(\d)-a", r"-mcpu=generic+\1_\2a", flag)


def _this_system() -> str:
    library, version = platform.libc_ver()
    abi = f"gnu.2.{min(int(version.split('.')[1]), _NEWEST_GLIBC)}" if library == "glibc" else "musl"
    return f"{platform.machine()}-linux-{abi}"
