"""What a library holds of a model: its steps in C, and its weights."""

import hashlib
import struct
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from autotune.codegen.descriptors import c_shape, initializer
from autotune.codegen.render import Source, render
from autotune.graph.program import Buffer, Program, Step
from autotune.library.sources import STEPS_FILE
from autotune.ops import Array

WEIGHTS_FILE = "model/weights.bin"
PACKED_FILE = "model/packed.bin"  # which the library writes itself

# As struct model_header in templates/runtime/model/files.h.
_HEADER = struct.Struct("<8sIIQQ")
_MAGIC, _FORMAT, _ALIGNMENT = b"ATMODEL\n", 1, 64


class _Weights:
    """Arrays one after the other, each on a cache line."""

    def __init__(self) -> None:
        self.data = bytearray(_ALIGNMENT)  # for the header
        self._offsets: dict[int, int] = {}

    def add(self, array: Array) -> int:
        if id(array) not in self._offsets:
            self._offsets[id(array)] = len(self.data)
            self.data += np.ascontiguousarray(array).tobytes() + bytes(-array.nbytes % _ALIGNMENT)
        return self._offsets[id(array)]


@dataclass(frozen=True)
class _StepText:
    step: Step
    layer: str | None
    descriptor: str | None
    inputs: list[str]
    output: str


def model_files(program: Program) -> tuple[Source, Mapping[str, bytes]]:
    weights = _Weights()
    steps = [_step_text(step, weights) for step in program.steps]
    # The same weights may be used in other ways, and then pack differently.
    digest = hashlib.sha256(weights.data)
    digest.update(repr([step.layer for step in steps]).encode())
    identity = int.from_bytes(digest.digest()[:8], "little")
    _HEADER.pack_into(weights.data, 0, _MAGIC, _FORMAT, 0, identity, len(weights.data))
    ports = {"inputs": [(x.name, x) for x in program.inputs], "outputs": program.outputs}
    text = render(
        "package/steps.c.j2",
        steps=steps,
        ports=ports,
        c_shape=c_shape,
        identity=identity,
        arena_bytes=program.arena_bytes,
        weight_bytes=len(weights.data),
    )
    return Source(STEPS_FILE, text), {WEIGHTS_FILE: bytes(weights.data)}


def _step_text(step: Step, weights: _Weights) -> _StepText:
    def place(buffer: Buffer) -> str:
        at = buffer.at if buffer.value is None else weights.add(buffer.value)
        return f"{{{buffer.place.upper()}, {at}}}"

    def spelled(fields: Mapping[str, object] | None) -> str | None:
        return (
            initializer(fields, lambda x: f"weights + {weights.add(step.arrays[x.name])}") if fields else None
        )

    layer, descriptor = (
        (spelled(step.call.layer), spelled(step.call.descriptor)) if step.call else (None, None)
    )
    return _StepText(step, layer, descriptor, [*map(place, step.inputs)], place(step.output))
