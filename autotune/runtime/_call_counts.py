"""A workload file whose counts rise in place.

Every call goes straight to the file, under its lock. A process holds nothing back, so it may fork, end by
os._exit or be killed, and each write is so small that the file is a whole workload at every moment.
"""

import fcntl
import os
import re
import stat
import time

from ._workloads import MAX_COUNT, MAX_ENTRIES, MAX_FILE_BYTES

_HEADER = b"# Recorded by AUTOTUNE_RECORD: the calls that had no exact winner.\n"
_DIGITS = len(str(MAX_COUNT))
_COUNT_END = b" # calls\n"  # keeps editors from trimming the room for digits
_COUNT = re.compile(rb"([0-9]+) *" + _COUNT_END)
_DEFINITION = re.compile(rb'^op = "elementwise"\nname = "(\w+)"\n(expr = .*\ninputs = .*)', re.MULTILINE)
_PAGE = 4096
_PATIENCE_SECONDS = 10


class NoPlaceError(Exception):
    """With this entry, the file would be refused as a workload."""


class CallCounts:
    def __init__(self, path: str) -> None:
        self.path = path
        self._offsets: dict[bytes, int] = {}  # where each entry was last seen

    def add(self, entry: bytes) -> None:
        """Counts a call of the entry, whose text ends in `count = `."""
        # A lock belongs to one opening of a file, so this one keeps out our other threads too.
        file = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_NONBLOCK | os.O_NOCTTY, 0o666)
        try:
            _lock(file)
            if not self._raise_count(file, entry, self._offsets.get(entry)):
                self._find_or_append(file, entry)
        finally:
            try:
                fcntl.flock(file, fcntl.LOCK_UN)  # closing would leave it to a child forked meanwhile
            finally:
                os.close(file)

    def _raise_count(self, file: int, entry: bytes, offset: int | None) -> bool:
        """False if the entry is not there, as when somebody has edited or removed the file."""
        if offset is None:
            return False
        found = os.pread(file, len(entry) + _DIGITS + len(_COUNT_END), offset)
        count = found.startswith(entry) and _COUNT.fullmatch(found, len(entry))
        if count:
            os.pwrite(file, b"%d" % min(int(count[1]) + 1, MAX_COUNT), offset + len(entry))
            self._offsets[entry] = offset
        return bool(count)

    def _find_or_append(self, file: int, entry: bytes) -> None:
        content = _read(file)
        if (offset := content.rfind(entry)) >= 0 and self._raise_count(file, entry, offset):
            return
        addition = entry + b"1".ljust(_DIGITS) + _COUNT_END
        # Within a page, a write is whole even to a reader without the lock, and even if we are killed.
        room = -len(content) % _PAGE
        lead = b" " * room * (len(addition) > room) if content else _HEADER
        _require_place(content, lead + addition)
        _append(file, len(content), lead + addition)
        self._offsets[entry] = len(content) + len(lead)


def _lock(file: int) -> None:
    """Never waits for good: the holder may be stopped, or be the code that a signal handler interrupted."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise OSError(f"it has been locked for {_PATIENCE_SECONDS} s") from None
            time.sleep(1e-4)


def _read(file: int) -> bytes:
    status = os.fstat(file)
    if not stat.S_ISREG(status.st_mode):
        raise OSError("it is not a regular file")
    content = os.pread(file, min(status.st_size, MAX_FILE_BYTES + 1), 0)
    if content and not content.removeprefix("\ufeff".encode()).startswith(_HEADER.rstrip()):
        raise OSError("it exists, and is not a recorded workload")
    return content


def _require_place(content: bytes, addition: bytes) -> None:
    if content.count(b"[[kernel]]") >= MAX_ENTRIES or len(content) + len(addition) > MAX_FILE_BYTES:
        raise NoPlaceError(
            f"the file is at the limit of {MAX_ENTRIES:,} entries or {MAX_FILE_BYTES >> 20} MiB"
        )
    for name, definition in _DEFINITION.findall(addition):
        first = next((found[2] for found in _DEFINITION.finditer(content) if found[1] == name), definition)
        if first.replace(b" ", b"") != definition.replace(b" ", b""):
            raise NoPlaceError(f'the file gives the name "{name.decode()}" to another expression')


def _append(file: int, end: int, addition: bytes) -> None:
    try:
        written = 0
        while written < len(addition):  # after a short write, the next one tells the cause
            written += os.pwrite(file, addition[written:], end + written)
    except BaseException:
        os.ftruncate(file, end)
        raise
