"""Where Optuna studies are kept: a folder of journals, or a database."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import optuna
from filelock import FileLock
from optuna.storages import BaseStorage, JournalStorage, RDBStorage

from autotune.errors import AutotuneError, InputError
from autotune.search.journal import Journal

FORMAT = 1


class Store(Protocol):
    names: set[str]  # of the studies that it held when it was opened

    def storage(self, name: str) -> BaseStorage: ...


class FolderStore:
    """A journal for each study: a shared one takes seconds to replay, and SQLite 20 ms a trial."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._lock = FileLock(folder / "lock")
        with self._lock:
            _check_format(folder / "format")
        self.names = {path.stem for path in folder.glob("*.log")}

    def storage(self, name: str) -> BaseStorage:
        return JournalStorage(Journal(self._folder / f"{name}.log", self._lock))


class DatabaseStore:
    def __init__(self, url: str) -> None:
        self._storage = RDBStorage(url)
        self.names = set(optuna.get_all_study_names(self._storage))

    def storage(self, name: str) -> BaseStorage:
        return self._storage


@contextmanager
def open_store(folder: Path, url: str | None = None) -> Iterator[Store]:
    """The database at `url` if there is one, else the embedded store in `folder`."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        if url is None:
            yield _open_folder(folder)
        else:
            with _open_database(url) as store:
                yield store
    finally:
        optuna.logging.set_verbosity(verbosity)


def _open_folder(folder: Path) -> Store:
    try:
        return FolderStore(folder)
    except OSError as error:
        raise InputError(f"{folder} cannot hold the store: {error.strerror}; choose another --out") from None


def _check_format(path: Path) -> None:
    found = path.read_bytes().strip() if path.exists() else b""
    if not found.isdigit():
        path.write_text(f"{FORMAT}\n")
    elif int(found) > FORMAT:
        raise InputError(
            f"{path.parent} has format {int(found)}, and this autotune reads up to {FORMAT}; "
            "upgrade it, or choose another --out"
        )


@contextmanager
def _open_database(url: str) -> Iterator[Store]:
    # SQLAlchemy takes a quarter of a second to import, which the embedded store should not pay.
    from sqlalchemy.exc import ArgumentError, SQLAlchemyError

    option = f"--storage {_without_password(url)}"
    try:
        try:
            store = DatabaseStore(url)
        except ImportError as error:
            missing = error.__cause__ or error
            raise InputError(f"{option}: install the database's driver ({missing})") from None
        except (ArgumentError, ValueError):
            raise InputError(
                f"{option}: expected a URL such as sqlite:///studies.db or postgresql://user@host/database"
            ) from None
        yield store
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise AutotuneError(f"{option}: {cause}") from None


def _without_password(url: str) -> str:
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r":(?!//).*@", ":***@", url))
