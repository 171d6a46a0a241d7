"""Builds probe.c for an ISA, and runs it."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from autotune.codegen.compiler import FLAGS, OPTIMIZATION
from tests.isa.toolchains import toolchain

EXACT = ["sqrt", "floor", "ceil", "round", "trunc"]
ELEMENTARY = [
    *("rsqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan"),
    *("asin", "acos", "atan", "sinh", "cosh", "tanh", "erf"),
]
ACTIVATIONS = ["sigmoid", "silu", "softplus", "gelu", "gelu_tanh", "hardsigmoid", "hardswish"]
UNARY = [*EXACT, *ELEMENTARY, *ACTIVATIONS]
BINARY = ["pow", "atan2"]

_HERE = Path(__file__).parent
_WIDEST = 16


@dataclass(frozen=True)
class Probe:
    command: tuple[str | Path, ...]
    emulated: bool

    @classmethod
    def build(cls, name, folder):
        tools = toolchain(name)
        rows = [
            *(f"F({function}, x)" for function in UNARY),
            *(f"F({function}, x, y)" for function in BINARY),
        ]
        command = tools.link(
            *(folder / "probe", *FLAGS, OPTIMIZATION, *tools.isa.flags),
            f"-I{_HERE.parent.parent / 'templates'}",
            f'-DVECTOR_HEADER="simd/{tools.isa.widths[0].header}.h"',
            f"-DFUNCTIONS(F)={' '.join(rows)}",
            _HERE / "probe.c",
        )
        return cls(command, bool(tools.emulator))

    def apply(self, name, *arguments):
        count = len(arguments[0])
        pairs = np.zeros((count + -count % _WIDEST, 2), np.float32)
        pairs[:count, : len(arguments)] = np.stack(arguments, axis=1)
        done = subprocess.run(
            [*self.command, "apply", name], input=pairs.tobytes(), capture_output=True, check=True
        )
        return np.frombuffer(done.stdout, np.float32)[:count]

    def sweep(self, name, first=0, last=2**32 - 1, stride=1):
        """The worst error among these bit patterns, and its argument."""
        words = [*self.command, "sweep", name, str(first), str(last), str(stride)]
        error, argument = subprocess.run(words, capture_output=True, check=True).stdout.split()
        return float(error), float(argument)
