"""numexpr: fused work as one compiled expression, into a ready output."""

from collections.abc import Iterator
from functools import partial

import numexpr
import numpy as np

from autotune.bench.case import Arrays, Form, output_for
from autotune.bench.peers.programs import Program, Step, Value
from autotune.ops import Array, BatchNorm, Expression, Problem

VERSION = str(numexpr.__version__)

_SAME_NAME = "abs sqrt floor ceil round trunc exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh"
_SPELLINGS = {
    **{name: name + "({})" for name in _SAME_NAME.split()},
    **{f"a{name}": f"arc{name}({{}})" for name in ("sin", "cos", "tan")},
    "atan2": "arctan2({}, {})",
    "negative": "(-{})",
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "pow": "({} ** {})",
    "minimum": "minimum({}, {})",
    "maximum": "maximum({}, {})",
    "where": "where({}, {}, {})",
    "less": "({} < {})",
    "less_equal": "({} <= {})",
    "greater": "({} > {})",
    "greater_equal": "({} >= {})",
    "equal": "({} == {})",
    "not_equal": "({} != {})",
}
# numexpr's minimum and maximum call a C function for each element, so `where` may be faster.
_SELECTIONS = {"minimum": "where({0} > {1}, {1}, {0})", "maximum": "where({0} < {1}, {1}, {0})"}


def forms(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
    if not isinstance(problem, Expression | BatchNorm):
        return
    numexpr.set_num_threads(threads)
    program = Program.of(problem, arrays, _SPELLINGS)
    yield _form("compiled", program, _SPELLINGS, problem)
    if any(step.op in _SELECTIONS for step in program.steps):
        yield _form("compiled, with where", program, _SPELLINGS | _SELECTIONS, problem)


def _form(name: str, program: Program, spellings: dict[str, str], problem: Problem) -> Form:
    inputs: dict[str, Array] = {}

    def spell(value: Value) -> str:
        match value:
            case Step("pow", (base, float(exponent))) if exponent.is_integer():  # becomes multiplies
                return f"({spell(base)} ** {exponent:.0f})"
            case Step(op, operands):
                return spellings[op].format(*map(spell, operands))
        # Pass a number as an input too, because a literal is a double and would widen all the arithmetic.
        array = np.asarray(value, np.float32)
        inputs[variable := f"x{id(array)}"] = array
        return variable

    text = spell(program.steps[-1])
    compiled = numexpr.NumExpr(
        text, [(variable, float) for variable in inputs]
    )  # to numexpr, float means float32
    options = {"out": output_for(problem), "casting": "same_kind", "ex_uses_vml": numexpr.use_vml}
    return Form(name, partial(compiled, *inputs.values(), **options))
