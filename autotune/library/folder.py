"""Replaces a library's folder in one step, and only if it is one."""

import errno
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import cffi

from autotune.codegen.objects import write_files
from autotune.errors import AutotuneError, InputError

MARKER = ".autotune-library"
_MARKER_TEXT = "autotune wrote this folder, and replaces all of it when it tunes again.\n"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def check_destination(folder: Path) -> None:
    """Fails before the tuning would, if the library cannot be written there."""
    try:
        if folder.exists() and not (
            folder.is_dir() and ((folder / MARKER).exists() or not any(folder.iterdir()))
        ):
            raise InputError(
                f"{folder} exists and is no tuned library; move it, or choose another --out or --name"
            )
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder.parent):
            pass
    except OSError as error:
        raise InputError(f"cannot write in {folder.parent}: {error.strerror}") from None


def replace_folder(
    folder: Path, files: Mapping[str, str | bytes], finish: Callable[[Path], None] | None = None
) -> None:
    """No file is overwritten: a process that has the old library mapped keeps running."""
    check_destination(folder)
    folder = folder.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as staging:
            new = Path(staging, "new")
            write_files(new, {MARKER: _MARKER_TEXT, **files})
            if finish:
                finish(new)
            if not folder.exists():
                new.rename(folder)
            elif not _exchange(new, folder):
                _swap_in_two_steps(new, folder)
    except OSError as error:
        raise AutotuneError(f"cannot write {folder}: {error.strerror}; it is left as it was") from None


def _exchange(a: Path, b: Path) -> bool:
    """False where the C library or the file system cannot do it."""
    ffi = cffi.FFI()
    ffi.cdef("int renameat2(int, const char *, int, const char *, unsigned);")
    renameat2 = getattr(ffi.dlopen(None), "renameat2", None)
    if renameat2 and renameat2(_AT_FDCWD, bytes(a), _AT_FDCWD, bytes(b), _RENAME_EXCHANGE) == 0:
        return True
    if renameat2 and ffi.errno not in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP, errno.EXDEV):
        raise OSError(ffi.errno, os.strerror(ffi.errno))
    return False


def _swap_in_two_steps(new: Path, folder: Path) -> None:
    old = new.with_name("old")
    shutil.move(folder, old)
    try:
        new.rename(folder)
    except BaseException:
        old.rename(folder)
        raise
