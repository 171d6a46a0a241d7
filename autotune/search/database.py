"""The store in a database, through Optuna's RDBStorage. Several machines may use one at a time."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import optuna
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, RDBStorage
from sqlalchemy import Column, Integer, MetaData, Table, func, select
from sqlalchemy.exc import ArgumentError, IntegrityError, ProgrammingError, SQLAlchemyError

from autotune.search.address import MALFORMED, Address
from autotune.search.store import FORMAT, StoreError, check_format
from autotune.util.errors import InputError

_FORMATS = Table(
    "autotune_format", MetaData(), Column("format", Integer, primary_key=True, autoincrement=False)
)
_SETUP_ATTEMPTS = 10

_LIBPQ_OPTIONS = {
    # The default is the database's own encoding, and with SQL_ASCII the driver returns bytes for text.
    "client_encoding": "utf8",
    # Without these, a server that falls silent holds a run up for a quarter of an hour or more.
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}


class DatabaseStore:
    is_remote = True

    def __init__(self, url: str) -> None:
        self._address = Address(url)
        with self.guard():
            self._storage, found = self._set_up()
            try:
                check_format(found, f"the store in {self._address}", "--storage")
                self.names = optuna.get_all_study_names(self._storage)
            except BaseException:
                self.close()
                raise

    def storage(self, name: str) -> BaseStorage:
        return self._storage

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        # Optuna raises KeyError for a study that was deleted, and RuntimeError for another version's tables.
        except (SQLAlchemyError, StorageInternalError, KeyError, RuntimeError) as error:
            raise StoreError(f"cannot use the store in {self._address}: {self._cause(error)}") from None

    def close(self) -> None:
        self._storage.engine.dispose()

    def _set_up(self) -> tuple[RDBStorage, int]:
        """Machines that start together on an empty database race to make its tables. The losers try again."""
        for _ in range(_SETUP_ATTEMPTS - 1):
            try:
                return self._connect()
            except SQLAlchemyError as error:
                if not (isinstance(error, IntegrityError | ProgrammingError) or "exists" in str(error)):
                    raise
            time.sleep(random.SystemRandom().uniform(0, 0.2))
        return self._connect()

    def _connect(self) -> tuple[RDBStorage, int]:
        storage = self._open_storage()
        with storage.engine.begin() as connection:
            _FORMATS.create(connection, checkfirst=True)
            if (found := connection.scalar(select(func.max(_FORMATS.c.format)))) is None:
                connection.execute(_FORMATS.insert().values(format=FORMAT))
        return storage, found or FORMAT

    def _open_storage(self) -> RDBStorage:
        url = self._address.url
        options: dict[str, Any] = {"pool_pre_ping": True}
        if url.get_backend_name() != "sqlite":
            # Optuna numbers a trial by counting the others. An older snapshot would give two the same number.
            options["isolation_level"] = "READ COMMITTED"
        if is_postgres := url.get_backend_name() == "postgresql":
            options["pool_events"] = [(_limit_idle_transactions, "connect")]
        if url.drivername == "postgresql+psycopg":
            url = url.set(query={**_LIBPQ_OPTIONS, **url.query})
        # Optuna takes the URL for a format string.
        text = url.render_as_string(hide_password=False).replace("{", "{{").replace("}", "}}")
        try:
            return RDBStorage(text, options)
        except ImportError as error:
            advice = "pip install 'kernel-autotune[postgres]'" if is_postgres else "install it"
            cause = self._cause(error.__cause__ or error)
            raise InputError(f"--storage: the database's driver is missing ({cause}); {advice}") from None
        except (ArgumentError, TypeError, ValueError):
            raise InputError(MALFORMED) from None

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, StorageInternalError):
            error = error.__cause__ or error
        message = self._address.redact(str(getattr(error, "orig", None) or error))
        return " ".join(message.partition("\n")[0].split())


def _limit_idle_transactions(connection: Any, _: object) -> None:
    """A machine that freezes or drops off the network while it adds a trial holds its study's lock."""
    with connection.cursor() as cursor:
        cursor.execute("SET idle_in_transaction_session_timeout = '20s'")
    connection.commit()
