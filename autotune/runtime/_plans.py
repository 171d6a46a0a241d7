"""C plans, cached by what they were made for, and run on arrays."""

import weakref
from collections.abc import Callable, Mapping
from typing import Any, Protocol, cast

import numpy as np

from ._arrays import FLOAT32, Array, Shape, as_output, dense, require_bindable
from ._native import check, create, ffi, lib, text

_MAX_CACHED_PLANS = 1024

run_plan = lib.tuned_run
from_buffer = ffi.from_buffer
BYTES = ffi.typeof("char[]")


class Bound(Protocol):
    """A call whose checks and choices are made. It runs on what its arrays hold at the time."""

    @property
    def source(self) -> str:
        """Where the variant came from: "tuned", "nearest" or "default"."""

    @property
    def variant(self) -> dict[str, Any]: ...

    def __call__(self) -> Array: ...


class Plan:
    __slots__ = ("handle", "shape")

    def __init__(self, family: str, **fields: Any) -> None:
        self.handle = create("plan", f"{family}_plan", f"{family}_desc", fields)
        shape = lib.tuned_plan_output_shape(self.handle)
        self.shape: Shape = tuple(shape.dims[0 : shape.rank])

    def run(self, inputs: Mapping[str, Array], out: Any) -> Array:
        target = np.empty(self.shape, FLOAT32) if out is None else as_output(out, self.shape)
        result = target if target.flags.c_contiguous else np.empty(self.shape, FLOAT32)
        pointers = [from_buffer(BYTES, dense(array)) for array in inputs.values()]
        check(run_plan(self.handle, pointers, from_buffer(BYTES, result)))
        if result is not target:
            target[...] = result
        return target if out is None else cast("Array", out)

    def bind(self, inputs: Mapping[str, Array], out: Any) -> Bound:
        import json  # slow to import, and most programs never ask

        target = np.empty(self.shape, FLOAT32) if out is None else as_output(out, self.shape)
        for name, array in {**inputs, "out": target}.items():
            require_bindable(name, array)
        buffers = [from_buffer(BYTES, array) for array in inputs.values()]
        handle, pointers, output = self.handle, ffi.new("void *[]", buffers), from_buffer(BYTES, target)
        if not lib.tuned_runs_without_copy(handle, pointers, output):
            raise ValueError(
                "out overlaps an input, but bind expects it apart, or exactly an elementwise input"
            )
        result = target if out is None else out

        # A closure is the cheapest thing that Python can call.
        def call() -> Any:
            if status := run_plan(handle, pointers, output):
                check(status)
            return result

        source, variant = (
            text(lib.tuned_plan_source(handle)),
            json.loads(text(lib.tuned_plan_variant(handle))),
        )
        vars(call).update(source=source, variant=variant, _buffers=buffers)
        return cast(Bound, call)


class Plans(dict[Any, Plan]):
    """Makes a plan from a key's items when it is first looked up."""

    def __init__(self, make: Callable[..., Plan]) -> None:
        self._make = make
        _caches[id(self)] = self

    def __missing__(self, key: tuple[Any, ...]) -> Plan:
        if len(self) >= _MAX_CACHED_PLANS:
            self.clear()
        plan = self[key] = self._make(*key)
        return plan


_caches: "weakref.WeakValueDictionary[int, Plans]" = weakref.WeakValueDictionary()


def forget_plans() -> None:
    for reference in _caches.valuerefs():
        if plans := reference():
            plans.clear()
