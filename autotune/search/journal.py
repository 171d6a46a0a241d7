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
    """Replaces Optuna's backend, which refuses a damaged file and whose lock outlives a killed process.

    Each record carries a checksum, which Optuna ignores, and a record that fails it is skipped.
    No record depends on another, except on the first, which only names the study.
    """

    def __init__(self, path: Path, lock: FileLock) -> None:
        self._path = path
        self._lock = lock
        self._records: list[Record] = []
        self._offset = 0  # how much of the file has been read

    def read_logs(self, log_number_from: int) -> list[Record]:
        if self._file_size() != self._offset:
            with self._lock:
                self._catch_up()
        return self._records[log_number_from:]

    def append_logs(self, logs: list[Record]) -> None:
        text = "".join(map(_line, logs))
        with self._lock:
            self._catch_up()
            self._append(text)
            self._records += map(json.loads, text.splitlines())

    def _catch_up(self) -> None:
        """Reads what others have appended. They write under the lock, so a partial record is damage."""
        set_aside_unless_file(self._path)
        size = self._file_size()
        if size < self._offset:
            _log.warning("warning: %s was damaged; this run's records are stored again", self._path)
            self._offset = size
            self._append("".join(map(_line, self._records)))
        elif size > self._offset:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                text = file.read().decode("ascii", errors="replace")
            self._offset += len(text)
            whole = [record for piece in _RECORD_START.split(text) if (record := _whole_record(piece))]
            if "".join(map(_line, whole)) != text:
                _log.warning("warning: %s was damaged; records that are not whole are skipped", self._path)
            if whole and not self._records and whole[0]["op_code"] != _CREATE_STUDY:
                header = {"op_code": _CREATE_STUDY, "worker_id": "", "study_name": self._path.stem}
                self._records.append(header | {"directions": [_MINIMIZE]})
            self._records += whole

    def _append(self, text: str) -> None:
        try:
            # No fsync: it can take longer than a trial, and a power cut costs only the last records.
            with self._path.open("a") as file:
                file.write(text)
        except OSError:
            if self._path.is_file():  # Take back the part that fitted on the disk.
                os.truncate(self._path, self._offset)
            raise
        self._offset += len(text)

    def _file_size(self) -> int:
        return self._path.stat().st_size if self._path.is_file() else 0


def set_aside_unless_file(path: Path) -> None:
    """Renames whatever is in the place of one of the store's files, since it may be the user's."""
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
