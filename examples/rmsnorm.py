"""RMSNorm as a kernel of your own. docs/templates.md explains each part.

make tune WORKLOAD=examples/rmsnorm.toml BUDGET=20s
.venv/bin/python examples/rmsnorm.py generated/norms
"""

import sys
from dataclasses import dataclass

import numpy as np

import autotune


@dataclass
class RMSNorm(autotune.Op):
    rows: int
    columns: int
    eps: float = 1e-6

    name = "rmsnorm"
    template = "rmsnorm.c.j2"
    tolerance = 1e-5

    def inputs(self):
        return {"x": (self.rows, self.columns), "weight": (self.columns,)}

    def output(self):
        return (self.rows, self.columns)

    def variants(self, isa):
        return [{"bits": width.bits, "unroll": unroll} for width in isa.widths for unroll in (4, 1, 2, 8)]

    def reference(self, x, weight):
        return x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + self.eps) * weight

    def parallel_size(self):
        return self.rows


if __name__ == "__main__":
    k = autotune.load(sys.argv[1])
    x = np.random.default_rng(0).standard_normal((128, 768), np.float32)
    call = k.rmsnorm.bind(x, np.ones(768, np.float32))
    print(call.variant, f"mean square {np.mean(call() ** 2):.3f}")
