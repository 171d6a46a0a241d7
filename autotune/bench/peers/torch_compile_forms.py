"""torch.compile: fused work as the loop that Inductor writes for this very shape."""

import math
from collections.abc import Iterator
from functools import partial

import torch

from autotune.bench.case import Arrays, Form
from autotune.bench.groups import LARGE
from autotune.bench.peers.programs import Program
from autotune.bench.peers.torch_functions import EAGER
from autotune.ops import BatchNorm, Expression, Problem

VERSION = str(torch.__version__)


def forms(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
    if not (isinstance(problem, Expression) or (isinstance(problem, BatchNorm) and problem.activation)):
        return
    # A compile takes seconds. On small arrays it is wasted: the call's guards cost more than eager ops do.
    if math.prod(problem.output().shape) < LARGE and isinstance(problem, Expression):
        return
    torch.set_num_threads(threads)
    torch.compiler.reset()  # all programs share one code object, which has a limit on recompiles
    function, inputs = EAGER.allocating(Program.of(problem, arrays, EAGER.functions))
    yield Form("Inductor", partial(torch.compile(function, dynamic=False, fullgraph=True), *inputs))
