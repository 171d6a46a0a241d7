"""A study's file: Optuna's journal format, made safe against kills, damage and other writers."""

import json
import logging
import os
import re
import zlib
from pathlib import Path
from typing import Any

from filelock import FileLock
from optuna.storages.journal import BaseJournalBackend

_log = logging.getLogger(__name__)

Record = dict[str, Any]

# Quotes inside a JSON string are escaped, so this occurs only where a record starts.
_RECORD_START = re.compile(r'(?=\{"op_code":)')
_CREATE_STUDY = 0
_MINIMIZE = 1


class Journal(BaseJournalBackend):
    """Optuna's own backend refuses a damaged file, and its lock outlives a killed process.

    Each record carries a checksum, which Optuna ignores. None needs another but the first, which names the
    study and can be made again.
    """

    def __init__(self, path: Path, lock: FileLock) -> None:
        self._path = path
        self._lock = lock
        self._records: list[Record] = []
        self._size = 0  # of the part of the file that they came from

    def read_logs(self, log_number_from: int) -> list[Record]:
        if not self._path.is_file() or self._path.stat().st_size != self._size:
            with self._lock:
                self._catch_up()
        return self._records[log_number_from:]

    def append_logs(self, logs: list[Record]) -> None:
        text = "".join(map(_line, logs))
        with self._lock:
            self._catch_up()
            try:
                # No fsync: it can cost more than a trial, and what a power cut leaves gets mended.
                with self._path.open("a") as file:
                    file.write(text)
            except OSError:
                if self._path.is_file():
                    os.truncate(self._path, self._size)
                raise
            self._records += map(json.loads, text.splitlines())
            self._size += len(text)

    def _catch_up(self) -> None:
        """Reads what others have appended. All mend before they append, so what was read never moves."""
        set_aside_unless_file(self._path)
        if (self._path.stat().st_size if self._path.exists() else 0) < self._size:
            self._rewrite()
            return
        text = self._unread_text()
        news = [record for piece in _RECORD_START.split(text) if (record := _whole_record(piece))]
        if news and not self._records and news[0]["op_code"] != _CREATE_STUDY:
            header = {"op_code": _CREATE_STUDY, "worker_id": "", "study_name": self._path.stem}
            news.insert(0, header | {"directions": [_MINIMIZE]})
        self._records += news
        self._size += len(text)
        if "".join(map(_line, news)) != text:
            self._rewrite()

    def _unread_text(self) -> str:
        if not self._path.exists():
            return ""
        with self._path.open("rb") as file:
            file.seek(self._size)
            return file.read().decode("ascii", errors="replace")

    def _rewrite(self) -> None:
        _log.warning("warning: %s was damaged; its %d whole records are kept", self._path, len(self._records))
        draft = self._path.with_suffix(".mending")
        set_aside_unless_file(draft)
        try:
            self._size = draft.write_text("".join(map(_line, self._records)))
            draft.replace(self._path)
        finally:
            draft.unlink(missing_ok=True)


def set_aside_unless_file(path: Path) -> None:
    """Makes room for a file of the store. What is in its way is not ours to delete."""
    if os.path.lexists(path) and not path.is_file():
        aside = path
        while os.path.lexists(aside):
            aside = aside.with_name(f"{aside.name}.aside")
        path.rename(aside)
        _log.warning("warning: %s should be a file of the store; it is now %s", path, aside.name)


def _whole_record(piece: str) -> Record | None:
    try:
        record, _ = json.JSONDecoder().raw_decode(piece)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) and record.get("crc") == _checksum(record) else None


def _line(record: Record) -> str:
    return _json(record if "crc" in record else record | {"crc": _checksum(record)}) + "\n"


def _checksum(record: Record) -> int:
    return zlib.crc32(_json({name: value for name, value in record.items() if name != "crc"}).encode())


def _json(record: Record) -> str:
    return json.dumps(record, separators=(",", ":"))
