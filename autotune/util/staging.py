"""Staging folders and file locks. If a run is killed, the next one removes what it left behind."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = ".autotune-draft-"
_LOCK = ".in-use"  # created first and removed last, so it also shows that the folder is autotune's


@contextmanager
def locked(path: Path) -> Iterator[bool]:
    """Yields whether the lock was acquired. Linux releases it if we die. Leaving deletes its file."""
    while True:
        with path.open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                break
            if not (path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno()))):
                continue  # its last holder removed it as we opened it
            try:
                yield True
            finally:
                with suppress(OSError):
                    path.unlink()
            return
    yield False


@contextmanager
def folder(parent: Path) -> Iterator[Path]:
    """An empty folder on the file system of `parent`, which lasts as long as the block."""
    clear_abandoned(parent)
    with ExitStack() as stack:
        work = None
        while work is None:
            parent.mkdir(parents=True, exist_ok=True)
            made = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            with suppress(FileNotFoundError):  # another run cleared it away before we had locked it
                work = stack.enter_context(_occupied(made))
        work.mkdir()
        yield work


def clear_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if not folder.is_symlink() and (folder / _LOCK).exists():
                with _occupied(folder):
                    pass
            else:
                folder.rmdir()  # only if it is empty


@contextmanager
def _occupied(folder: Path) -> Iterator[Path | None]:
    """Yields the path to work in, or None if another run holds the folder. Leaving removes the folder."""
    work = folder / "work"
    try:
        with locked(folder / _LOCK) as is_ours:
            try:
                yield work if is_ours else None
            finally:
                if is_ours:
                    shutil.rmtree(work, ignore_errors=True)
    finally:
        with suppress(OSError):
            if work.exists():  # its removal was cut short, and is left to the next run
                (folder / _LOCK).touch()
            else:
                folder.rmdir()
