"""What a library holds of a model: its steps in C, and its weights."""

import hashlib
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from autotune.codegen import c_syntax
from autotune.codegen.render import Source, render
from autotune.core.c_types import FLOAT, SHAPE, Member
from autotune.graph.program import Buffer, Program, Step
from autotune.library.sources import STEPS_FILE
from autotune.ops import CATALOG, Array, Operand
from autotune.ops.quant import Quant

WEIGHTS_FILE = "model/weights.bin"
PACKED_FILE = "model/packed.bin"  # which the library writes itself

# As struct model_header in templates/runtime/model/files.h.
_HEADER = struct.Struct("<8sIIQQ")
_MAGIC, _FORMAT, _ALIGNMENT = b"ATMODEL\n", 1, 64


class _Weights:
    """Arrays one after the other, each on a cache line."""

    def __init__(self) -> None:
        self.size = _ALIGNMENT  # for the header
        self._arrays: list[Array] = []
        self._offsets: dict[int, int] = {}

    def add(self, array: Array) -> int:
        if id(array) not in self._offsets:
            self._offsets[id(array)] = self.size
            self._arrays.append(array)
            self.size += array.nbytes + -array.nbytes % _ALIGNMENT
        return self._offsets[id(array)]

    def content(self) -> bytearray:
        """Each array is copied once, straight to its place, since they may be large."""
        data = bytearray(self.size)
        for array in self._arrays:
            np.ndarray(array.shape, array.dtype, data, self._offsets[id(array)])[...] = array
        return data


@dataclass(frozen=True)
class _StepText:
    step: Step
    layer: str | None
    descriptor: str | None
    inputs: list[str]
    outputs: list[str]


def model_files(program: Program) -> tuple[Source, Mapping[str, bytes]]:
    weights = _Weights()
    steps = [_step_text(step, weights) for step in program.steps]
    # The same weights may be used in other ways, and then pack differently.
    digest = hashlib.sha256(data := weights.content())
    digest.update(repr([_identity_text(step, weights) for step in program.steps]).encode())
    identity = int.from_bytes(digest.digest()[:8], "little")
    _HEADER.pack_into(data, 0, _MAGIC, _FORMAT, 0, identity, len(data))
    ports = {"inputs": [(x.name, x) for x in program.inputs], "outputs": program.outputs}
    text = render(
        "package/steps.c.j2",
        steps=steps,
        ports=ports,
        c_shape=partial(c_syntax.initializer, SHAPE),
        identity=identity,
        arena_bytes=program.arena_bytes,
        weight_bytes=len(data),
    )
    return Source(STEPS_FILE, text), {WEIGHTS_FILE: cast("bytes", data)}


def _identity_text(step: Step, weights: _Weights) -> str | None:
    """A step's layer, as format 1 spells it for the hash. Stored files depend on every character."""
    if not (step.call and step.call.layer):
        return None
    members = {x.name: x for x in CATALOG.layer.members} | {"eps": Member("eps", FLOAT)}
    layer = {
        name: {"dtype": "float32"} if value == vars(Quant()) else value
        for name, value in step.call.layer.items()
    }
    return c_syntax.designators(
        members.values(), layer, lambda x: f"weights + {weights.add(step.arrays[x.name])}"
    )


def _step_text(step: Step, weights: _Weights) -> _StepText:
    def place(buffer: Buffer) -> str:
        root, offset = buffer.root(), buffer.offset_in_root()
        if root.place in ("input", "output"):
            return f"{{{root.place.upper()}, {root.at}, {offset}}}"
        start = root.at if root.value is None else weights.add(root.value)
        return f"{{{root.place.upper()}, 0, {start + offset}}}"

    def data(operand: Operand) -> str:
        return f"(const void *){weights.add(step.arrays[operand.name])}"

    layer = descriptor = None
    if call := step.call:
        layer = c_syntax.designators(CATALOG.layer.members, call.layer, data) if call.layer else None
        descriptor = c_syntax.designators(CATALOG.ops[call.op].schema.descriptor.members, call.descriptor)
    return _StepText(step, layer, descriptor, [*map(place, step.inputs)], [*map(place, step.outputs)])
