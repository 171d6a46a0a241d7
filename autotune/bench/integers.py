"""Which problems work on 8-bit integers, and what the same work is in float32."""

from collections import Counter
from collections.abc import Mapping

from autotune.ops import Conv2d, Custom, Function, Linear, Problem
from autotune.ops.elementwise.conversions import Conversion
from autotune.workload import problem_from_entry

Steps = dict[Problem, int]  # float32 problems, and the calls of each


def is_8_bit(problem: Problem) -> bool:
    """A user's op may take integers too, but it has no scales and no float32 equivalent."""
    return problem.is_integer and not isinstance(problem, Custom)


def is_depthwise(problem: Problem) -> bool:
    return isinstance(problem, Conv2d) and 1 < problem.groups == problem.nhwc[3]


def with_fields(problem: Problem, **fields: object) -> Problem:
    return problem_from_entry(problem.entry() | fields)


def precision_of(problem: Problem) -> str | None:
    return None if isinstance(problem, Custom) else getattr(problem, "precision", None)


def without_precision(problem: Problem) -> Problem:
    """What the peers race, since they have no such precisions."""
    return with_fields(problem, precision="float32") if precision_of(problem) else problem


def in_float32(problem: Problem) -> Problem | None:
    """None for a float32 problem, and for a conversion, which a float32 program does not need."""
    if not is_8_bit(problem) or isinstance(problem, Conversion):
        return None
    return problem_from_entry({name: value for name, value in problem.entry().items() if "dtype" not in name})


def in_direct_float32(problem: Problem) -> Problem | None:
    twin = in_float32(problem)
    # Forbidding Winograd where it cannot run would only hide the library's winner for the problem.
    if isinstance(twin, Conv2d) and twin.kernel != (1, 1) and not is_depthwise(twin):
        return with_fields(twin, winograd=False)
    return twin


def float32_model(counts: Mapping[Problem, int]) -> dict[Problem, Steps]:
    """For each 8-bit problem, what a float32 model would run instead of all its calls.

    That model fuses adds and activations into its layers. A workload has no graph, so each goes into
    the last layer that has the same output shape and no epilogue yet, as in a residual block.
    """
    twins = {problem: twin for problem in counts if (twin := in_float32(problem))}
    model = {problem: Counter({twin: counts[problem]}) for problem, twin in twins.items()}
    layers = [
        (problem, twin)
        for problem, twin in reversed(twins.items())
        if isinstance(twin, Linear | Conv2d) and not (twin.activation or twin.residual)
    ]
    for function in sorted(filter(_is_fusible, twins), key=lambda function: function.op != "add"):
        epilogue = {"residual": True} if function.op == "add" else {"activation": function.op}
        for layer, bare in layers:
            calls = min(model[function][twins[function]], model[layer][bare])
            if calls and bare.output().shape == function.output().shape:
                model[layer].update({bare: -calls, with_fields(bare, **epilogue): calls})
                model[function][twins[function]] -= calls
    return {problem: dict(+steps) for problem, steps in model.items()}


def _is_fusible(problem: Problem) -> bool:
    if not isinstance(problem, Function):
        return False
    return problem.other_shape == (problem.shape if problem.op == "add" else None)
