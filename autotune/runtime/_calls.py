"""The two calls that every run goes through. In API mode, their twins in C take their place."""

import os
from typing import TYPE_CHECKING, Any

from ._arrays import Array
from ._native import check, compiled_calls, ffi, lib


def run(plan: int, output: Array, *inputs: Array) -> Array:
    """Runs the plan at that address. Raises ValueError, before any write, if an array is not dense."""
    pointers = [ffi.from_buffer(array) for array in inputs]
    check(lib.tuned_run(ffi.cast("void *", plan), pointers, ffi.from_buffer(output, require_writable=True)))
    return output


class Call:
    """The same with its arguments held. It returns `result`."""

    def __init__(self, result: Any, plan: int, output: Array, *inputs: Array) -> None:
        self._result = result
        self._inputs = [ffi.from_buffer(array) for array in inputs]
        self._arguments = ffi.cast("void *", plan), ffi.new("void *[]", self._inputs), ffi.from_buffer(output)

    def __call__(self) -> Array:
        check(lib.tuned_run(*self._arguments))
        return self._result  # type: ignore[no-any-return]


if compiled_calls and not TYPE_CHECKING:
    run, Call = compiled_calls.run, compiled_calls.Call

# Recording takes the place of a call, so that no call has to ask whether it is on.
recorder: "Recorder | None" = None
if os.environ.get("AUTOTUNE_RECORD"):
    from ._recorder import Recorder

    recorder = Recorder()
    run = recorder.counting(run)
