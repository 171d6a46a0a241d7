"""The library without any winners, with the harness linked in: what candidates are run through."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cffi

from autotune.ops import Array, Call, Constant, Operand, Variant


@dataclass(frozen=True)
class HarnessFiles:
    shared_object: Path
    declarations: str


@dataclass(frozen=True)
class Candidate:
    """A variant, compiled."""

    shared_object: Path
    arguments: Variant


class PlanError(Exception):
    """The library refused to plan or to run a problem."""


class Harness:
    def __init__(self, files: HarnessFiles) -> None:
        self.ffi: Any = cffi.FFI()
        self.ffi.cdef(files.declarations)
        self.lib: Any = self.ffi.dlopen(str(files.shared_object))
        self._kernels: dict[Path, Any] = {}
        self._forced: object = None  # C points at it until the next plan, even if its own has gone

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
        return call.layer and self._create("layer", "layer_create", "layer_desc", call.layer, arrays)

    def plan(self, call: Call, layer: Any, candidate: Candidate, threads: int) -> "Plan":
        alive: list[Any] = []
        kernel = self.kernel(candidate.shared_object)
        variant = self._new("struct variant", {"kernel": kernel, **candidate.arguments}, {}, alive)
        self.lib.tuned_set_num_threads(threads)
        self.lib.harness_force(variant)
        self._forced = alive
        fields = {**call.descriptor, **({"layer": layer} if layer else {})}
        handle = self._create("plan", f"{call.family}_plan", f"{call.family}_desc", fields, {})
        return Plan(self, handle, alive, layer and self.lib.harness_latest_weights(layer))

    def check(self, failed: object) -> None:
        if failed:
            raise PlanError(str(self.ffi.string(self.lib.tuned_last_error()), errors="replace"))

    def _create(
        self,
        kind: str,
        function: str,
        descriptor: str,
        fields: Mapping[str, Any],
        arrays: Mapping[str, Array],
    ) -> Any:
        alive: list[Any] = []
        size = self.ffi.sizeof(f"tuned_{descriptor}")
        filled = self._new(f"tuned_{descriptor}", {"size": size, **fields}, arrays, alive)
        result = self.ffi.new(f"tuned_{kind} **")
        self.check(getattr(self.lib, f"tuned_{function}")(filled, result))
        return self.ffi.gc(result[0], getattr(self.lib, f"tuned_{kind}_free"))

    def _new(
        self, name: str, fields: Mapping[str, Any], arrays: Mapping[str, Array], alive: list[Any]
    ) -> Any:
        """A C record from plain values. What it points at is added to `alive`."""

        def convert(ctype: Any, value: Any) -> Any:
            if isinstance(value, Constant):
                return getattr(self.lib, f"TUNED_{value}")
            if isinstance(value, Operand):
                value = {"data": self.ffi.from_buffer(arrays[value.name]), "shape": value.shape}
            if ctype.cname == "tuned_shape":
                return len(value), value
            if ctype.kind == "struct":
                members = dict(ctype.fields)
                return {member: convert(members[member].type, item) for member, item in value.items()}
            if isinstance(value, str):
                alive.append(self.ffi.new("char[]", value.encode()))
            elif ctype.kind == "pointer" and isinstance(value, list):
                alive.append(
                    self.ffi.new(f"{ctype.item.cname}[]", [convert(ctype.item, item) for item in value])
                )
            else:
                return value
            return alive[-1]

        alive.append(self.ffi.new(f"{name} *", convert(self.ffi.typeof(name), fields)))
        return alive[-1]


@dataclass(frozen=True)
class Plan:
    core: Harness
    handle: Any
    variant: object  # the C records that the handle points at
    weights: Any  # its layer's, packed

    def time(self, inputs: list[Array], output: Array, calls: int) -> float:
        """Seconds a call."""
        return self._timed(self.core.lib.harness_time, inputs, output, calls)

    def time_cold(self, inputs: list[Array], output: Array, calls: int, to_memory: bool) -> float:
        """The same, with the weights evicted before each call."""
        return self._timed(self.core.lib.harness_time_cold, inputs, output, calls, self.weights, to_memory)

    def _timed(self, harness: Any, inputs: list[Array], output: Array, calls: int, *more: Any) -> float:
        pointers = [self.core.ffi.from_buffer(array) for array in inputs]
        seconds = harness(self.handle, pointers, self.core.ffi.from_buffer(output), calls, *more)
        self.core.check(seconds < 0)
        return float(seconds) / calls
