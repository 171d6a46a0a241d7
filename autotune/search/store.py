"""Where Optuna studies are kept: a folder of journals, or a database."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Protocol

import optuna
from filelock import FileLock
from optuna.storages import BaseStorage, JournalStorage

from autotune.search.journal import Journal, set_aside_unless_file
from autotune.util.errors import AutotuneError, InputError

_log = logging.getLogger(__name__)

FORMAT = 1


class StoreError(AutotuneError):
    """The store cannot be read or written, as when the disk is full or the database is gone."""


class Store(Protocol):
    names: list[str]  # of the studies that it held when it was opened, the oldest first
    is_remote: bool  # so other machines may be at work on it, and each statement is slow

    def storage(self, name: str) -> BaseStorage: ...

    def guard(self) -> AbstractContextManager[None]:
        """Turns the failures of its storages into StoreError."""


class FolderStore:
    """Has a journal for each study. One journal for all takes seconds to replay, and SQLite 20 ms a trial."""

    is_remote = False

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        set_aside_unless_file(folder / "lock")
        self._lock = FileLock(folder / "lock")
        with self._lock:
            check_format(self._format(), str(folder), "--out")
            journals = sorted(folder.glob("*.log"), key=lambda path: path.lstat().st_mtime_ns)
        self.names = [path.stem for path in journals]

    def storage(self, name: str) -> BaseStorage:
        return JournalStorage(Journal(self._folder / f"{name}.log", self._lock))

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"cannot use the store in {self._folder}: {error.strerror}") from None

    def _format(self) -> int:
        path = self._folder / "format"
        set_aside_unless_file(path)
        found = path.read_bytes().strip() if path.exists() else b""
        if found.isdigit():
            return int(found)
        if found:
            _log.warning("warning: %s was damaged, and is written again", path)
        path.write_text(f"{FORMAT}\n")
        return FORMAT


@contextmanager
def open_store(folder: Path, url: str | None = None) -> Iterator[Store]:
    """The database at `url` if there is one, else the embedded store in `folder`."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        if url is None:
            yield _open_folder(folder)
        else:
            # SQLAlchemy takes a quarter of a second to import, which the embedded store should not pay.
            from autotune.search.database import DatabaseStore

            with closing(DatabaseStore(url)) as store:
                yield store
    finally:
        optuna.logging.set_verbosity(verbosity)


def check_format(found: int, place: str, option: str) -> None:
    if found > FORMAT:
        raise InputError(
            f"{place} has format {found}, and this autotune reads up to {FORMAT}; "
            f"upgrade it, or choose another {option}"
        )


def _open_folder(folder: Path) -> Store:
    try:
        return FolderStore(folder)
    except OSError as error:
        raise InputError(f"{folder} cannot hold the store: {error.strerror}; choose another --out") from None
