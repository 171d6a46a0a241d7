"""A user's expressions, compiled: as functions of a library, and as candidates before the verifier."""

import inspect
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autotune
from autotune.codegen import Compiler
from autotune.measure import fixture
from autotune.ops import FUNCTIONS, Expression
from tests.tools import integers, normal, run, target, write

COMPARISONS = {"<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
COMPARISONS |= {"==": "equal", "!=": "not_equal"}
EXPRESSIONS = [
    # Names that mean something in C, or in the generated Python.
    Expression("int", "self - float * count + NULL", (3,), inputs=("self", "float", "count", "NULL")),
    Expression("many", " + ".join(f"{i + 1} * x{i:02}" for i in range(16)), (3,)),
    Expression(
        "compare", " + ".join(f"where(a {op} b, {2**i}, 0)" for i, op in enumerate(COMPARISONS)), (3,)
    ),
]


@pytest.fixture(scope="module")
def folder(library, tmp_path_factory):
    return write(tmp_path_factory.mktemp("expressions") / "own", problems=EXPRESSIONS)


@pytest.fixture(scope="module")
def own(folder):
    return autotune.load(folder)


@pytest.mark.parametrize(
    "shapes", [[(5, 37)] * 3, [(5, 37), (37,), (5, 1)], [(), (2, 1, 70), (3, 1)], [(0, 4), (4,), ()]]
)
def test_an_expression_broadcasts_at_shapes_that_were_never_listed(k, shapes):
    a, b, c = (normal(*shape, seed=seed) for seed, shape in enumerate(shapes))
    expected = np.where(a < c, a / (1 + np.exp(-b.astype(np.float64))) + c, b**2)
    assert_allclose(k.gate(a, b, c), expected, rtol=1e-6, atol=1e-6, strict=False)
    assert k.gate(a, b, c).shape == expected.shape


def test_the_python_function_has_the_inputs_names(own):
    assert list(inspect.signature(own.int).parameters) == ["self", "float", "count", "NULL", "out"]
    x = np.float32([1, 2, 3])
    assert own.int(NULL=100, count=x, float=2, self=x, out=x).tolist() == [99, 98, 97]
    with pytest.raises(TypeError, match="count has dtype float64"):
        own.int(x, x, np.ones(3), x)


def test_the_c_function_is_typed(folder, tmp_path):
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "own.h"
        int main(void) {
          typedef const float *in;
          own_status (*function)(in, in, in, in, float *, size_t) = own_int;
          float a[] = {1, 2}, b[] = {3, 4}, c[] = {10, 100}, y[2];
          if (function(a, b, c, a, y, 2)) return 1;
          printf("%g %g", y[0], y[1]);
        }
    """)
    flags = "-Wall", "-Werror", f"-I{folder}/include", folder / "lib/libown.a", "-pthread", "-lm"
    Compiler.find().run([tmp_path / "main.c", *flags, "-o", tmp_path / "main"])
    assert run(tmp_path / "main") == "-28 -396"


def test_sixteen_inputs_of_mixed_shapes(own):
    arrays = [integers(*[(5, 37), (5, 1), (37,), ()][i % 4], seed=i) for i in range(16)]
    expected = sum((i + 1) * array for i, array in enumerate(arrays))
    assert_array_equal(own.many(*arrays), expected)
    assert_array_equal(own.many.bind(*arrays)(), expected)


def test_comparisons_are_ieees(own):
    b = np.float32([np.nan, -np.inf, -0.0, 0, 1, np.inf])
    expected = sum(2**i * getattr(np, name)(b[:, None], b) for i, name in enumerate(COMPARISONS.values()))
    assert_array_equal(own.compare(b[:, None], b), expected)


def drawn(generator, depth):
    if not depth:
        return generator.choice(["a", "b", "c", "a", "b", "c", "2", "3", "0.1", "-1"])
    name = generator.choice(list(FUNCTIONS))
    call = f"{name}({', '.join(['{}'] * len(FUNCTIONS[name].arguments))})"
    operator = f"({{}} {generator.choice(['+', '-', '*', '/', '**'])} {{}})"
    form = generator.choice([call, call, operator, operator, "where({} < {}, {}, {})"])
    return form.format(*(drawn(generator, generator.randrange(depth)) for _ in range(form.count("{}"))))


def verify(core, builds, expr, compiled=None):
    problem = Expression("f", expr, (20011,))
    variant = {**problem.default(target()), "unroll": 1}
    candidate = builds.candidate(Expression("f", compiled or expr, problem.shape), 1, variant)
    return fixture.Fixture(core, problem).verify(1, variant, candidate)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(i, marks=pytest.mark.slow) for i in range(4, 60))]
)
def test_the_verifier_accepts_a_drawn_expression(core, builds, seed):
    expr = f"{drawn(random.Random(seed), 5)} - a"
    assert verify(core, builds, expr) is None, expr


@pytest.mark.parametrize(
    "expr",
    [
        "1 / (exp(a) - 1 - a)",
        "floor(a * b * 1e4) + tan(a / b)",
        "where(a + b - b == a, log(a), b**3)",
        "log(a * b / b - a)",
        "1 / (a / b * b - a) + a ** (0.1 * 10)",
    ],
)
def test_the_verifier_accepts_cancellation_poles_and_steps(core, builds, expr):
    assert verify(core, builds, expr) is None


def test_the_verifier_rejects_the_kernel_of_another_expression(core, builds):
    assert "values are wrong" in verify(core, builds, "1 / (exp(a) - 1 - a)", "1 / (exp(a) - 1.0001 - a)")
