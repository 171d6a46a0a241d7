"""Counts the calls that had no exact winner. Only AUTOTUNE_RECORD makes a library import this."""

import contextlib
import os
import sys
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._arrays import Array
from ._call_counts import CallCounts, NoPlaceError
from ._entries import entry_of, tuning_bytes
from ._native import lib, text
from ._workloads import entry_text, excess

if TYPE_CHECKING:
    from ._plans import Plan

_VARIABLE = "AUTOTUNE_RECORD"


class _Watched(int):
    """The address of a plan whose runs are counted. The address is all that a run is given."""

    entry: bytes
    op: str
    fault: str | None  # why it cannot be recorded


class Recorder:
    def __init__(self) -> None:
        # Later libraries and child processes must find the same file, whatever their working folder is.
        with contextlib.suppress(OSError):  # the folder is gone, which the first call will report
            os.environ[_VARIABLE] = os.path.realpath(os.path.expanduser(os.environ[_VARIABLE]))
        self._counts = CallCounts(os.environ[_VARIABLE])
        self._stopped = False
        self._warned: dict[str, object] = {}

    def watch(self, plan: "Plan", op: str, members: dict[str, Any]) -> int:
        """The address to run the plan by."""
        if text(lib.tuned_plan_source(plan.handle)) == "tuned":
            return plan.address
        if not (entry := entry_of(plan, op, members)):
            return plan.address
        address = _Watched(plan.address)
        address.entry, address.op = f"{entry_text(entry)}count = ".encode(), entry["op"]
        address.fault = excess(entry, plan.shape, tuning_bytes(plan, entry))
        return address

    def counting(self, run: Callable[..., Array]) -> Callable[..., Array]:
        def run_and_count(address: int, *arrays: Array) -> Array:
            output = run(address, *arrays)
            self.count(address)
            return output

        return run_and_count

    def count(self, address: int) -> None:
        if self._stopped or not isinstance(address, _Watched):
            return
        try:
            if not address.fault:
                return self._counts.add(address.entry)
        except NoPlaceError as error:
            address.fault = str(error)
        except OSError as error:
            self._stopped = True
            return self._warn_once("stopped", f"recording has stopped: {error.strerror or error}")
        self._warn_once("left out", f"a call of {address.op} is left out, as others may be: {address.fault}")

    def _warn_once(self, kind: str, message: str) -> None:
        message = f"{_VARIABLE}={self._counts.path}: {message}"
        if self._warned.setdefault(kind, message) is not message:  # one step, so one thread
            return
        try:
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        except RuntimeWarning:  # the program makes errors of warnings, but this one must not end it
            with contextlib.suppress(OSError, ValueError):
                print(message, file=sys.stderr)
