"""What templates/kernels/custom/kernel.c.j2 reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from autotune.core.dtypes import DTYPES
from autotune.core.problem import Operand

C_TYPES = {name: row.c_type for name, row in DTYPES.items()}


@dataclass(frozen=True)
class Kernel:
    name: str
    fields: str
    inputs: Sequence[Operand]
    output: Operand
    parallel_size: int
    scratch: Operand | None
    c_types = C_TYPES

    @property
    def prototype(self) -> str:
        arrays = [f"const {C_TYPES[x.dtype]} *{x.name}" for x in self.inputs]
        bounds = ", size_t begin, size_t end" * bool(self.parallel_size)
        scratch = f", {C_TYPES[self.scratch.dtype]} *scratch" if self.scratch else ""
        return f"static void kernel({', '.join(arrays)}, {C_TYPES[self.output.dtype]} *out{bounds}{scratch})"
