"""Whatever a file holds, reading it gives a sound workload or one message.

FUZZ_EXAMPLES=20000 makes a long run of these tests.
"""

import datetime
import json
import os
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.ops import FUNCTIONS, OPS
from autotune.util.errors import InputError
from autotune.workload import problem_from_entry, read_workload
from autotune.workload.writer import workload_text
from tests.cases import PROBLEMS
from tests.tools import target

fuzzed = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)))

ENTRIES = [problem.entry() for problem in PROBLEMS if problem.op not in FUNCTIONS or problem.op == "clip"]
FIELDS = sorted({field for entry in ENTRIES for field in entry} | {"count", "sweep", "shapes", "dtypes"})
TEXT = workload_text("sample", dict.fromkeys(PROBLEMS[6:38:9], 2)) + (
    '[[kernel]]\nsweep.op = ["add", "clip"]\nsweep.shape = [[], [2, 3]]\ndtype = "int8"\n'
    '[[kernel]]\nop = "elementwise"\nname = "f"\nexpr = "a * exp(b)"\nshape = [4]\nshapes.b = []\n'
)

sizes = st.integers(1, 4) | st.sampled_from(
    [0, -1, 64, 1000, 2**16, 2**31 - 1, 2**31, 2**63 - 1, 2**64, 3.0, 1e300]
)
words = st.sampled_from(
    ["int8", " UInt8", "float32", "int32", "nchw", "clip", "leaky_relu", "inf", "a", "high"]
)
scalars = st.one_of(
    sizes, words, st.sampled_from(list(OPS)), st.booleans(), st.floats(), st.text(max_size=4), st.dates()
)
anything = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(words | st.sampled_from(FIELDS), inner, max_size=3)
    ),
    max_leaves=6,
)
shapes = st.lists(sizes, max_size=5) | st.sampled_from([33, 64, 65]).map(lambda rank: [1] * (rank - 1) + [2])
numbers = st.sampled_from(["0", "2", "3", "-1", ".5", "1e38", "1e39", "1e-50", "0x10", "1_0"])
expressions = st.recursive(
    st.sampled_from("abc") | numbers,
    lambda inner: st.one_of(
        st.builds("({}{}{})".format, inner, st.sampled_from(["+", " - ", "*", "/", "**", "*-"]), inner),
        st.builds("where({} <= {}, {}, {})".format, inner, inner, inner, inner),
        st.builds(
            lambda name, operands: f"{name}({', '.join(operands[: len(FUNCTIONS[name].arguments)])})",
            st.sampled_from(list(FUNCTIONS)),
            st.tuples(inner, inner, inner),
        ),
    ),
    max_leaves=12,
)


def plausible(field, value):
    """Values that pass the check of types, and so reach the later ones."""
    if field in ("shapes", "dtypes"):
        return st.dictionaries(st.sampled_from(["x", "a", "c", "low", "high"]), shapes | words, max_size=2)
    if field == "activation":
        return st.tuples(words, st.floats(), st.floats()).flatmap(lambda x: st.sampled_from([x[:2], x]))
    if field == "op":
        return st.sampled_from([*OPS, "absent.py:Op", "absent.py"])
    if isinstance(value, list):
        return shapes | sizes | st.lists(sizes, min_size=len(value), max_size=len(value))
    return {bool: st.booleans(), str: words}.get(type(value), sizes)


@st.composite
def entries(draw):
    entry = dict(draw(st.sampled_from(ENTRIES)))
    for field in draw(st.lists(st.sampled_from(list(entry) * 8 + FIELDS), min_size=1, max_size=3)):
        values = plausible(field, entry.pop(field, None))
        match draw(st.sampled_from(["plausible"] * 6 + ["anything", "swept", "absent"])):
            case "plausible":
                entry[field] = draw(values)
            case "anything":
                entry[field] = draw(anything)
            case "swept":
                entry["sweep"] = {field: draw(st.lists(values, max_size=3))}
    return entry


@st.composite
def damaged(draw, text, pieces):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(pieces) + text[start + draw(st.integers(0, 4)) :]
    return text


def repeated(*pieces):
    return st.builds(str.__mul__, st.sampled_from(pieces), st.sampled_from([1, 1, 1, 70, 400, 5000]))


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml, value))}]"
    return str(value) if isinstance(value, float | datetime.date) else json.dumps(value, ensure_ascii=False)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "fuzzed.toml"


def check(file, content):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    try:
        workload = read_workload(file)
    except InputError as error:
        message = str(error).removeprefix(str(file))
        assert message[0] in ":," and len(message) < 1000
        assert message.isprintable() or ("expr, column" in message and message.count("\n") == 2)
        return
    file.write_text(workload_text(workload.name, workload.counts))
    assert read_workload(file).counts == workload.counts
    for problem in set(workload.counts) - set(PROBLEMS):
        check_problem(problem)


def check_problem(problem):
    assert problem_from_entry(json.loads(json.dumps(problem.entry(), allow_nan=False))) == problem
    default = problem.default(target(2))
    assert default in problem.space(target(2))
    assert problem.distance(problem) == 0
    assert problem.label().isprintable() and problem.describe(default)
    if problem.bytes() < 10**5 and max(problem.entry().get("padding", [0])) < 100:
        with warnings.catch_warnings(action="error"):
            arrays = problem.test_inputs(np.random.default_rng(0))
            expected = problem.reference(*arrays)
            assert not np.any(problem.allowed_error(default, arrays, expected) < 0)
        assert np.shape(expected) == problem.output().shape


@fuzzed
@given(st.binary(max_size=40) | damaged(TEXT.encode(), st.binary(max_size=3)))
def test_any_bytes(file, content):
    check(file, content)


@fuzzed
@given(damaged(TEXT, st.text(max_size=2) | repeated(*"[]{}\"'=,.#-09\r\n\\", "a.", "{a=", "0xf", "f", "1,")))
def test_any_text(file, text):
    check(file, text)


@fuzzed
@given(st.dictionaries(st.sampled_from(["name", "kernel", "op"]), anything))
def test_any_document(file, document):
    check(file, "".join(f"{key} = {toml(value)}\n" for key, value in document.items()))


@settings(max_examples=2 * fuzzed.max_examples)
@given(entries())
def test_any_entry(file, entry):
    check(file, f"kernel = {toml([entry])}")


@fuzzed
@given(
    expressions
    | expressions.flatmap(lambda text: damaged(text, st.text(max_size=1) | repeated(*"(-9", "+a", "**a"))),
    st.sampled_from(["float32", "uint8"]),
)
def test_any_expression(file, expr, dtype):
    entry = {"op": "elementwise", "name": "f", "expr": expr, "shape": [7], "dtype": dtype}
    check(file, f"kernel = {toml([entry])}")
