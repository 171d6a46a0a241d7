"""Zig's Clang, which the `zig` extra installs, and what makes it behave like a system's compiler."""

import importlib.util
import platform
import re
from collections.abc import Sequence
from pathlib import Path

_PROGRAMS = ("zig", "python-zig", "ziglang")  # the last as in `python -m ziglang`
_NEWEST_GLIBC = 34  # of 2.x. A library needs nothing later, and Zig refuses a version that it does not know.

# Zig would add debug information, with this machine's paths, and give up a register for it.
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
    """A whole command line as Zig needs it. That of any other compiler stays as it is."""
    if not (start := launcher(words)):
        return list(words)
    arguments = [_spelled(word) for word in words[len(start) + 1 :]]
    # Without a target it would use all that this CPU has, in the code that must run on any CPU too.
    has_target = any(word == "-target" or word.startswith("--target") for word in arguments)
    if "-shared" in arguments and not any(word.startswith("-g") for word in arguments):
        arguments.append("-s")  # its start-up code has debug information all the same
    return [*start, "cc", *([] if has_target else ["-target", _this_system()]), *_DEFAULTS, *arguments]


def _spelled(flag: str) -> str:
    """Zig takes -march for the name of a CPU."""
    return re.sub(r"^-march=arm(v\d)\.(\d)-a", r"-mcpu=generic+\1_\2a", flag)


def _this_system() -> str:
    library, version = platform.libc_ver()
    abi = f"gnu.2.{min(int(version.split('.')[1]), _NEWEST_GLIBC)}" if library == "glibc" else "musl"
    return f"{platform.machine()}-linux-{abi}"
