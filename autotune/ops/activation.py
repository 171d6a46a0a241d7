"""The function at the end of a layer: None, a name, or a name with its parameters."""

import difflib
import json
import math
from typing import Annotated, Any

import numpy as np

from autotune.core.attributes import Attribute
from autotune.core.c_types import ACTIVATION
from autotune.core.fields import INFINITIES
from autotune.core.problem import Array
from autotune.ops import epilogue
from autotune.ops.elementwise.functions import FUNCTIONS
from autotune.ops.elementwise.propagation import propagated_error
from autotune.util.errors import InputError

Activation = str | tuple[str | float, ...] | None

_PARAMETERS = {"clip": '["clip", low, high]', "leaky_relu": '["leaky_relu", slope]'}
DEFAULT_SLOPE = 0.01


def canonical(activation: Activation) -> Activation:
    if activation is None:
        return None
    name, *parameters = (activation,) if isinstance(activation, str) else activation or ("",)
    names = [other for other, f in FUNCTIONS.items() if len(f.arguments) == 1 or other in _PARAMETERS]
    if name not in names:
        close = difflib.get_close_matches(str(name), names, n=1)
        hint = (
            f'did you mean "{close[0]}"?' if close else 'it must be a unary function, "clip" or "leaky_relu"'
        )
        raise InputError(f"unknown activation {json.dumps(name)}; {hint}")
    if name == "leaky_relu" and not parameters:
        parameters = [DEFAULT_SLOPE]
    numbers = [float(value) for value in parameters if not isinstance(value, str) or value in INFINITIES]
    if not len(numbers) == len(parameters) == len(FUNCTIONS[name].arguments) - 1:
        raise InputError(f"activation {name} must be written as " + _PARAMETERS.get(name, f'"{name}"'))
    if any(map(math.isnan, numbers)):
        raise InputError(f"activation {name} has the parameter nan, but it must be a number")
    if name == "clip" and not numbers[0] <= numbers[1]:
        raise InputError(f"activation clips to {numbers}, but low must not be above high")
    return (name, *numbers) if numbers else name


def steps(activation: Activation) -> list[epilogue.Step]:
    name, parameters = _parts(activation)
    return [epilogue.Step(name, list(parameters.astype(np.float64)))] if name else []


def apply(activation: Activation, values: Array) -> Array:
    return epilogue.apply(steps(activation), values)


def is_clamp(activation: Activation) -> bool:
    """No activation counts as one: none of these adds an error."""
    return _parts(activation)[0] in ("", "relu", "relu6", "clip")


def allowed_error(activation: Activation, values: Array, error: Array | float) -> Array | float:
    """The bound after the activation, given one on the values that go into it."""
    if is_clamp(activation):
        return error
    name, parameters = _parts(activation)
    operands = [values, *parameters.astype(np.float64)]
    with np.errstate(all="ignore"):
        return propagated_error(name, operands, [error, *[0.0] * len(parameters)], apply(activation, values))


def label(activation: Activation) -> str:
    name, parameters = _parts(activation)
    return f"{name}({', '.join(f'{value:g}' for value in parameters)})" if parameters.size else name


def descriptor(activation: Activation) -> dict[str, Any]:
    name, parameters = _parts(activation)
    return {"name": name, "parameters": parameters.tolist()} if name else {}


def _parts(activation: Activation) -> tuple[str, Array]:
    name, *parameters = activation if isinstance(activation, tuple) else (activation or "",)
    with np.errstate(over="ignore"):
        return str(name), np.array(parameters, np.float32)


ActivationField = Annotated[
    Activation,
    Attribute(
        ACTIVATION, lambda _, value: canonical(value), lambda value, _: descriptor(value), "activation"
    ),
]
