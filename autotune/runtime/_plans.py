"""C plans, cached by what they were made for, and run on arrays."""

import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, TypeVar, cast

from ._arrays import DTYPES, Array, Shape, allocator, as_output, dense, require_bindable, require_shared
from ._calls import Call, recorder, run
from ._native import create, ffi, lib, read_shape, text

_MAX_CACHED_PLANS = 1024

_Made = TypeVar("_Made")


class Bound(Call):
    """A call whose checks and choices are made. It runs on what its arrays hold at the time."""

    _plan: "Plan"

    @property
    def source(self) -> str:
        """Where the variant came from: "tuned", "nearest" or "default"."""
        return text(lib.tuned_plan_source(self._plan.handle))

    @property
    def variant(self) -> dict[str, Any]:
        import json  # slow to import, and most programs never ask

        # A narrow variant names its precision itself.
        fallback = {"precision": "float32"} if self._plan.wants_precision else {}
        return fallback | dict(json.loads(text(lib.tuned_plan_variant(self._plan.handle))))

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a bound call cannot be pickled or copied, because it holds the addresses of its arrays; "
            "pickle or copy the function or layer, and bind that"
        )

    if recorder:

        def __call__(self) -> Array:
            result = super().__call__()
            recorder.count(self._plan.address)  # type: ignore[union-attr]
            return result


class Plan:
    __slots__ = ("address", "dtype", "handle", "new_output", "shape", "wants_precision")

    def __init__(self, op: str, wants_precision: bool = False, /, **fields: Any) -> None:
        self.wants_precision = wants_precision
        self.handle = create("plan", f"{op}_plan", f"{op}_desc", fields)
        self.address = int(ffi.cast("uintptr_t", self.handle))
        self.shape: Shape = read_shape(lib.tuned_plan_output_shape(self.handle))
        self.dtype = DTYPES[lib.tuned_plan_output_dtype(self.handle)]
        self.new_output = allocator(self.shape, self.dtype)
        if recorder:
            self.address = recorder.watch(self, op, fields)

    def run(self, inputs: Mapping[str, Array], out: Any) -> Array:
        target = None if out is None else as_output(out, self.shape, self.dtype)
        result = target if target is not None and target.flags.c_contiguous else self.new_output()
        run(self.address, result, *map(dense, inputs.values()))
        if target is None:
            return result
        if result is not target:
            target[...] = result
        return cast("Array", out)

    def bind(self, inputs: Mapping[str, Array], out: Any, given: Iterable[Any]) -> Bound:
        """`given` is what the caller passed for the inputs, with None for one that was left out."""
        for (name, array), value in zip(inputs.items(), (x for x in given if x is not None), strict=True):
            require_shared(name, value, array, "later changes would not reach the bound call")
        target = self.new_output() if out is None else as_output(out, self.shape, self.dtype)
        for name, array in {**inputs, "out": target}.items():
            require_bindable(name, array)
        pointers = [ffi.from_buffer(array) for array in inputs.values()]
        if not lib.tuned_runs_without_copy(self.handle, pointers, ffi.from_buffer(target)):
            raise ValueError(
                "out overlaps an input, but bind expects it apart, or exactly an elementwise input"
            )
        call = Bound(target if out is None else out, self.address, target, *inputs.values())
        call._plan = self
        return call


class Plans(dict[Any, _Made]):
    """Makes a plan from a key's items when it is first looked up."""

    def __init__(self, make: Callable[..., _Made]) -> None:
        self._make = make
        _caches[id(self)] = self

    def __missing__(self, key: tuple[Any, ...]) -> _Made:
        if len(self) >= _MAX_CACHED_PLANS:
            self.clear()
        generation = _generation
        plan = self[key] = self._make(*key)
        if generation is not _generation:  # another thread has changed the thread count meanwhile
            self.pop(key, None)
        return plan


_caches: "weakref.WeakValueDictionary[int, Plans[Any]]" = weakref.WeakValueDictionary()
_generation = object()  # a new one each time the plans are forgotten


def forget_plans() -> None:
    global _generation
    _generation = object()
    for reference in _caches.valuerefs():
        if plans := reference():
            plans.clear()
