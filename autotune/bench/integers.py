"""Which problems work on 8-bit integers, and what the same work is in float32."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeGuard

from autotune.ops import Conv2d, Linear, Problem
from autotune.ops.quantized import Conversion, QConv2d, QFunction, QLinear, QMatmul, Quantized
from autotune.workload import problem_from_entry

Steps = dict[Problem, int]  # float32 problems, and the calls of each


def is_8_bit(problem: Problem) -> bool:
    """Most of these subclass their float32 form, so a test for that class alone lets them in."""
    return isinstance(problem, Quantized | QMatmul | Conversion)


def in_float32(problem: Problem) -> Problem | None:
    """None for a conversion, which a float32 program has no need of, and for a float32 problem."""
    if not isinstance(problem, Quantized | QMatmul):
        return None
    return problem_from_entry({k: v for k, v in problem.entry().items() if not k.endswith("dtype")})


def in_direct_float32(problem: Problem) -> Problem | None:
    twin = in_float32(problem)
    # Forbidding Winograd where it cannot run would only hide the library's winner for the problem.
    if isinstance(twin, Conv2d) and twin.kernel != (1, 1) and not 1 < twin.groups == twin.nhwc[3]:
        return replace(twin, winograd=False)
    return twin


def float32_model(counts: Mapping[Problem, int]) -> dict[Problem, Steps]:
    """For each 8-bit problem, what a float32 model runs in the place of all its calls.

    That model fuses adds and activations into its layers. A workload has no graph, so each goes into
    a bare layer whose output has its shape: the last such layer, as in a residual block.
    """
    twins = {problem: twin for problem in counts if (twin := in_float32(problem))}
    model = {problem: Counter({twin: counts[problem]}) for problem, twin in twins.items()}
    layers = [
        (problem, twin)
        for problem, twin in reversed(twins.items())
        if isinstance(problem, QLinear | QConv2d) and _is_bare_layer(twin)
    ]
    for function in sorted(filter(_is_fusible, twins), key=lambda function: function.op != "add"):
        for layer, bare in layers:
            calls = min(model[function][twins[function]], model[layer][bare])
            if calls and bare.output().shape == function.output().shape:
                is_add = function.op == "add"
                fused = replace(bare, residual=True) if is_add else replace(bare, activation=function.op)
                model[layer].update({bare: -calls, fused: calls})
                model[function][twins[function]] -= calls
    return {problem: dict(+model.get(problem, Counter())) for problem in counts if is_8_bit(problem)}


def _is_bare_layer(problem: Problem) -> TypeGuard[Linear | Conv2d]:
    return isinstance(problem, Linear | Conv2d) and not (problem.activation or problem.residual)


def _is_fusible(problem: Problem) -> bool:
    if not isinstance(problem, QFunction):
        return False
    return problem.other_shape == (problem.shape if problem.op == "add" else None)
