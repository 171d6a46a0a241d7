"""One step of heat diffusion: a five-point stencil on a grid whose border stays as it is.

make tune WORKLOAD=examples/stencil.toml BUDGET=20s
.venv/bin/python examples/stencil.py generated/heat
"""

import sys
from dataclasses import dataclass

import numpy as np

import autotune


@dataclass
class Diffuse(autotune.Op):
    height: int
    width: int
    rate: float

    template = "stencil.c.j2"

    def inputs(self):
        return [(self.height, self.width)]

    def output(self):
        return (self.height, self.width)

    def variants(self, isa):
        return [{"bits": width.bits, "rows": rows} for width in isa.widths for rows in (2, 1, 3, 4, 6)]

    def reference(self, grid):
        around = grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
        result = grid.copy()
        result[1:-1, 1:-1] += self.rate * (around - 4 * grid[1:-1, 1:-1])
        return result

    def parallel_size(self):
        return self.height


if __name__ == "__main__":
    k = autotune.load(sys.argv[1])
    grid, spare = np.zeros((2, 256, 256), np.float32)
    grid[128, 128] = 1000
    for _ in range(100):
        grid, spare = k.diffuse(grid, rate=0.25, out=spare), grid
    print(f"total {grid.sum():.1f}, peak {grid.max():.2f}")
