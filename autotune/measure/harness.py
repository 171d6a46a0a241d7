"""The library without any winners, with the harness linked in: what candidates are run through."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cffi

from autotune.core.problem import Array, Call, Operand
from autotune.core.space import Variant

Strides = Sequence[Sequence[int] | None]  # in elements, for each operand; None for a dense one


@dataclass(frozen=True)
class HarnessFiles:
    shared_object: Path
    declarations: str


@dataclass(frozen=True)
class Candidate:
    """A variant, compiled."""

    shared_object: Path
    members: Variant  # of its `struct variant`
    named_kernels: Mapping[str, Path]  # that its plan looks for


class PlanError(Exception):
    """The library refused to plan or to run a problem."""


class Harness:
    def __init__(self, files: HarnessFiles) -> None:
        self.ffi: Any = cffi.FFI()
        self.ffi.cdef(files.declarations)
        self.lib: Any = self.ffi.dlopen(str(files.shared_object))
        self._kernels: dict[Path, Any] = {}

    def kernel(self, shared_object: Path) -> Any:
        """The record that a generated file defines."""
        if shared_object not in self._kernels:
            try:
                handle = self.ffi.dlopen(str(shared_object))
            except OSError as error:
                if missing := re.search(r"undefined symbol: \w+", str(error)):
                    raise PlanError(missing[0]) from None
                raise
            self._kernels[shared_object] = handle.candidate_kernel, handle
        return self._kernels[shared_object][0]

    def layer(self, call: Call, arrays: Mapping[str, Array]) -> Any:
        if not call.layer:
            return None
        alive: list[Any] = []
        handle = self.ffi.new("tuned_layer **")
        self.check(self.lib.tuned_layer_create(self._descriptor("layer", call.layer, arrays, alive), handle))
        return self.ffi.gc(handle[0], self.lib.tuned_layer_free)

    def create(self, call: Call, layer: Any, threads: int) -> "Plan":
        """A plan that has yet to be reshaped."""
        alive: list[Any] = []
        descriptor = self._descriptor(
            call.op, {**call.descriptor, **({"layer": layer} if layer else {})}, {}, alive
        )
        handle = self.ffi.new("tuned_plan **")
        self.check(self.lib.harness_create(call.op.encode(), descriptor, threads, handle))
        return Plan(self, self.ffi.gc(handle[0], self.lib.tuned_plan_free), alive)

    def plan(self, call: Call, layer: Any, candidate: Candidate, threads: int) -> "Plan":
        plan = self.create(call, layer, threads)
        plan.reshape(candidate)
        return plan

    def call_kernel(
        self, kernel: Any, inputs: list[Array], output: Array, part: range, scratch: Array
    ) -> None:
        """Runs a user's kernel on one range."""
        *pointers, to, spare = (self.ffi.from_buffer(array) for array in (*inputs, output, scratch))
        self.lib.harness_call_kernel(kernel, pointers, to, part.start, part.stop, spare)

    def check(self, failed: object) -> None:
        if failed:
            raise PlanError(str(self.ffi.string(self.lib.tuned_last_error()), errors="replace"))

    def _descriptor(
        self, name: str, members: Mapping[str, Any], arrays: Mapping[str, Array], alive: list[Any]
    ) -> Any:
        struct = f"tuned_{name}_desc"
        return self.new(f"{struct} *", {"size": self.ffi.sizeof(struct), **members}, arrays, alive)

    def new(self, ctype: str, value: Any, arrays: Mapping[str, Array], alive: list[Any]) -> Any:
        """C data from plain values. It and all that it points at are added to `alive`."""

        def convert(ctype: Any, value: Any) -> Any:
            if isinstance(value, Operand):
                value = {"data": self.ffi.from_buffer(arrays[value.name]), "shape": value.shape}
            if ctype.kind == "enum":
                constants = ctype.relements
                return constants[min((x for x in constants if x.endswith(f"_{value.upper()}")), key=len)]
            if ctype.cname == "tuned_shape":
                return len(value), value
            if ctype.kind == "struct":
                members = dict(ctype.fields)
                return {member: convert(members[member].type, item) for member, item in value.items()}
            if ctype.kind != "pointer" or isinstance(value, self.ffi.CData):
                return value
            if value is None:
                return self.ffi.NULL
            if isinstance(value, str):
                alive.append(self.ffi.new("char[]", value.encode()))
            else:
                items = [convert(ctype.item, x) for x in ([value] if isinstance(value, Mapping) else value)]
                alive.append(self.ffi.new(self.ffi.getctype(ctype.item, "[]"), items))
            return alive[-1]

        return convert(self.ffi.typeof(ctype), value)


@dataclass(frozen=True)
class Plan:
    core: Harness
    handle: Any
    alive: list[Any]  # the C data that the handle points at

    def reshape(
        self,
        candidate: Candidate | None = None,
        shapes: Sequence[Sequence[int]] | None = None,
        input_strides: Strides | None = None,
        output_strides: Strides | None = None,
    ) -> None:
        """Without a candidate the defaults decide, and without shapes those of the descriptor stay."""
        core, variant = self.core, None
        if candidate:
            variant = {"kernel": core.kernel(candidate.shared_object), **candidate.members}
            for name, shared_object in candidate.named_kernels.items():
                core.lib.harness_define(name.encode(), core.kernel(shared_object))
        types = "tuned_shape *", "int64_t **", "int64_t **", "struct variant *"
        values = zip(types, (shapes, input_strides, output_strides, variant), strict=True)
        core.check(core.lib.harness_reshape(self.handle, *(core.new(*x, {}, self.alive) for x in values)))

    @property
    def weights(self) -> Any:
        """The address of its layer's packed weights."""
        return self.core.lib.harness_packed_weights(self.handle)

    def time(self, inputs: list[Array], output: Array, calls: int) -> float:
        """Seconds a call."""
        return self._timed(self.core.lib.harness_time, inputs, output, calls)

    def time_cold(self, inputs: list[Array], output: Array, calls: int, to_memory: bool) -> float:
        """The same, with the weights evicted before each call."""
        return self._timed(self.core.lib.harness_time_cold, inputs, output, calls, to_memory)

    def _timed(self, harness: Any, inputs: list[Array], output: Array, calls: int, *more: Any) -> float:
        ffi = self.core.ffi
        pointers = [ffi.from_buffer(array) for array in inputs]
        seconds = harness(self.handle, pointers, [ffi.from_buffer(output), ffi.NULL], calls, *more)
        self.core.check(seconds < 0)
        return float(seconds) / calls
