"""Beside each file of the object cache lies its seal: a checksum, whose date is that of the last use."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 2 << 30

_SUFFIX = ".sha256"
_SEAL = re.compile(rf"[0-9a-f]{{12}}/[0-9a-f]{{32}}\.[a-z.]+\{_SUFFIX}")

_checked: dict[Path, tuple[int, ...]] = {}  # how each file stood when it matched, so it is read only once


def is_intact(path: Path) -> bool:
    try:
        status = path.stat()
        standing = status.st_ino, status.st_size, status.st_ctime_ns
        if _checked.get(path) != standing:
            if _seal(path).read_bytes() != _checksum(path):
                return False
            _checked[path] = standing
            with suppress(OSError):  # a cache that is full of all we need may be read-only
                os.utime(_seal(path))
    except OSError:
        return False
    return True


def publish(built: Path, path: Path) -> None:
    """The seal goes first, so no file is without one, by which `trim` would not know it."""
    _seal(built).write_bytes(_checksum(built))
    _seal(built).replace(_seal(path))
    built.replace(path)


def trim(cache: Path) -> None:
    """Deletes the sealed files that were used longest ago, down to MOST_BYTES."""
    found = []
    for seal in cache.glob(f"*/*{_SUFFIX}"):
        if _SEAL.fullmatch(f"{seal.parent.name}/{seal.name}"):
            with suppress(OSError):
                found.append((seal.stat().st_mtime, seal.with_suffix("").stat().st_size, seal))
    total = 0
    for _, size, seal in sorted(found, reverse=True):
        total += size
        if total > MOST_BYTES:
            with suppress(OSError):
                seal.with_suffix("").unlink()
                seal.unlink()


def _seal(path: Path) -> Path:
    return path.with_name(path.name + _SUFFIX)


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()
