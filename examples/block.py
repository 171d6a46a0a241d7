"""One block of a mobile network, bound once and then run without checks or allocations.

make tune WORKLOAD=examples/block.toml BUDGET=20s
.venv/bin/python examples/block.py generated/block
"""

import sys

import numpy as np

import autotune

k = autotune.load(sys.argv[1])
generator = np.random.default_rng(0)


def weights(*shape: int) -> np.ndarray:
    return generator.standard_normal(shape, np.float32) / 8


norm = k.BatchNorm(mean=weights(192), var=np.ones(192, np.float32))
expand = k.Conv2d(weights(192, 32, 1, 1), batchnorm=norm, activation="silu")
depthwise = k.Conv2d(weights(192, 1, 3, 3), padding=1, groups=192)
project = k.Conv2d(weights(32, 192, 1, 1), weights(32))

x, y = np.zeros((2, 1, 28, 28, 32), np.float32)
wide, filtered = np.zeros((2, 1, 28, 28, 192), np.float32)
level = np.zeros((1, 1, 1, 192), np.float32)
steps = [
    expand.bind(x, out=wide),
    depthwise.bind(wide, out=filtered),
    k.mean.bind(filtered, (1, 2), keepdims=True, out=level),
    k.gate.bind(filtered, level, out=filtered),
    project.bind(filtered, residual=x, out=y),
]

x[...] = weights(*x.shape)
for step in steps:
    step()
    print(step.source, step.variant)
print("output", y.shape, "mean", y.mean())
