"""Awkward problems of every op, and variants to run them with. A new op adds its lines to PROBLEMS."""

import random

from autotune.ops import FUNCTIONS, Conv2d, Function, Linear, Matmul, support_units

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
    Function("add", (401, 1031)),
    Function("subtract", (211, 1, 67), (9, 1)),
]
PROBLEMS += [Function(name, (3, 347)) for name in FUNCTIONS]


def variants(problem, target, count, fresh=0):
    """The default, each algorithm, and samples of the space.

    Compiling is what takes time, so only `fresh` samples may need code that a library lacks.
    """
    space, isa, generator = problem.space(target), target.isa, random.Random(problem.label())
    compiled = {*support_units(isa).all(), *(row.unit for row in problem.defaults(target))}
    algorithms = [space.snap({"algorithm": name}) for name in space.axes.get("algorithm", [])]
    samples = [space.sample(generator) for _ in range(40 * count)]
    cheap = [variant for variant in samples if problem.unit(variant, isa) in compiled]
    chosen = [space.default, *algorithms, *cheap[:count], *samples[:fresh]]
    return list({frozenset(variant.items()): variant for variant in chosen}.values())
