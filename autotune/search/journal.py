"""A study's file: Optuna's journal format, made safe against a kill at any moment."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from filelock import FileLock
from optuna.storages.journal import JournalFileBackend

_log = logging.getLogger(__name__)

# Quotes inside a JSON string are escaped, so this occurs only where a record starts.
_RECORD_START = re.compile(r'(?=\{"op_code":)')
_CREATE_STUDY = 0
_MINIMIZE = 1


class Journal(JournalFileBackend):
    """Optuna's own lock file outlives a killed process. The kernel releases this lock at once."""

    def __init__(self, path: Path, lock: FileLock) -> None:
        self._path = path
        self._writers = lock
        if path.exists():
            with lock:
                _repair(path)
        super().__init__(str(path))

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        # No fsync: it can cost more than a trial, and _repair mends what a power cut leaves.
        with self._writers, self._path.open("a") as file:
            file.write("".join(map(_line, logs)))


def _repair(path: Path) -> None:
    """Keeps every whole record. Optuna refuses a file with a damaged one before its end."""
    text = path.read_bytes().decode("ascii", errors="replace")
    records = [record for piece in _RECORD_START.split(text) if (record := _whole_record(piece))]
    if records and records[0]["op_code"] != _CREATE_STUDY:
        header = {"op_code": _CREATE_STUDY, "worker_id": "", "study_name": path.stem}
        records.insert(0, header | {"directions": [_MINIMIZE]})
    mended = "".join(map(_line, records))
    if mended != text:
        _log.warning("warning: %s was damaged; its %d whole records are kept", path, len(records))
        draft = path.with_suffix(".mending")
        draft.write_text(mended)
        draft.replace(path)


def _whole_record(piece: str) -> dict[str, Any] | None:
    try:
        record, end = json.JSONDecoder().raw_decode(piece)
    except ValueError:
        return None
    is_whole = isinstance(record, dict) and {"op_code", "worker_id"} <= record.keys()
    return record if is_whole and piece[:end].isascii() else None


def _line(record: dict[str, Any]) -> str:
    return json.dumps(record, separators=(",", ":")) + "\n"
