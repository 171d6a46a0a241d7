"""Awkward problems of every op, and variants to run them with. A new op adds its lines to PROBLEMS."""

import random

from autotune.ops import (
    FUNCTIONS,
    BatchNorm,
    Conv2d,
    ConvTranspose2d,
    Expression,
    Function,
    Linear,
    Matmul,
    Mean,
    Pool,
    Softmax,
    support_units,
)

# Most are large enough for two threads and for several cache blocks, and no size fills a tile.
PROBLEMS = [
    Matmul(67, 131, 150),
    Matmul(37, 83, 300, transpose_a=True),
    Matmul(29, 70, 141, batch=3, transpose_b=True),
    Matmul(3, 301, 530),
    Matmul(301, 1, 270),
    Matmul(5, 3, 2, transpose_a=True, transpose_b=True),
    Linear(53, 101, 600, activation="relu", residual=True),
    Linear(1, 333, 515, activation=("leaky_relu", 0.25)),
    Conv2d((2, 13, 11, 19), 37, 3, padding=1, activation="relu6", residual=True),
    Conv2d((1, 33, 35, 3), 21, 7, stride=2, padding=3),
    Conv2d((1, 9, 10, 140), 45, 1, activation=("clip", -20, 9)),
    Conv2d((1, 6, 7, 90), 19, (2, 3), padding=(0, 4, 1, 2), activation="abs"),
    Conv2d((2, 15, 14, 18), 30, 3, stride=(1, 2), padding=2, dilation=2, groups=3, residual=True),
    Conv2d((1, 17, 19, 7), 7, 3, padding=1, groups=7),
    Conv2d((2, 21, 17, 15), 35, 3, stride=(2, 1), padding=1, layout="nchw", residual=True),
    Conv2d((1, 70, 9, 11), 34, 1, layout="nchw", activation="relu"),
    Conv2d((1, 37, 23, 58), 58, 5, stride=2, padding=2, groups=58, activation="silu", residual=True),
    Conv2d((2, 6, 12, 17), 18, (2, 4), padding=3, dilation=2, groups=6, layout="nchw", activation="relu"),
    Conv2d((1, 34, 14, 13), 10, 3, padding=(2, 0), layout="nchw", activation="tanh"),
    Conv2d((2, 70, 13, 11), 34, 1, layout="nchw", activation="silu", residual=True),
    ConvTranspose2d((2, 7, 9, 10), 2, 4, stride=2, padding=1, activation="relu"),
    ConvTranspose2d((2, 9, 11, 34), 21, 4, stride=2, padding=1, activation="relu", residual=True),
    ConvTranspose2d((1, 6, 7, 5), 10, (2, 3), (3, 2), 1, (2, 1), dilation=(1, 2), groups=2, layout="nchw"),
    Pool("max_pool2d", (2, 23, 19, 70), 3, stride=2, padding=1, ceil_mode=True),
    Pool("avg_pool2d", (2, 23, 19, 70), (2, 3), padding=1, count_include_pad=False),
    Pool("avg_pool2d", (1, 10, 14, 15), 7, stride=3, padding=2, ceil_mode=True, layout="nchw"),
    BatchNorm((2, 29, 31, 58), activation="relu"),
    BatchNorm((3, 34, 29, 31), "nchw", activation="gelu"),
    Mean((67, 1301), -1),
    Mean((5, 19, 3, 21, 70), (0, 1, 3)),
    Softmax((67, 1301)),
    Softmax((2, 21, 1100), 1),
    Expression("gate", "where(a < c, a * sigmoid(b) + c, b**2)", (211, 331), shapes={"c": (331,)}),
    Function("add", (401, 1031)),
    Function("subtract", (211, 1, 67), (9, 1)),
]
PROBLEMS += [Function(name, (3, 347)) for name in FUNCTIONS]


def compiled_units(problem, target):
    """The code that a library has for such a problem without tuning."""
    rows = *problem.defaults(target), *problem.own_defaults(target)
    return {*support_units(target.isa).all(), *(row.unit for row in rows)}


def variants(problem, target, count, fresh=0):
    """The default, each algorithm, and samples of the space.

    Compiling is what takes time, so only `fresh` samples may need code that a library lacks.
    """
    space, isa, generator = problem.space(target), target.isa, random.Random(problem.label())
    compiled = compiled_units(problem, target)
    algorithms = [space.snap({"algorithm": name}) for name in space.axes.get("algorithm", [])]
    samples = [space.sample(generator) for _ in range(40 * count)]
    cheap = [variant for variant in samples if problem.unit(variant, isa) in compiled]
    chosen = [space.default, *algorithms, *cheap[:count], *samples[:fresh]]
    return list({frozenset(variant.items()): variant for variant in chosen}.values())
