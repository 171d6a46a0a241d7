"""Entries that select the quantized form of an op."""

from dataclasses import astuple

import pytest

from autotune.ops import Conv2d, Conversion, Function, Linear, Matmul, Mean
from autotune.util.errors import InputError
from autotune.workload import problem_from_entry
from tests.cases import PROBLEMS

MATMUL, LINEAR = ({"op": op, "m": 2, "n": 3, "k": 4} for op in ("matmul", "linear"))
CONV = {"op": "conv2d", "shape": [1, 4, 4, 2], "out_channels": 2, "kernel": 1}
ADD, QUANTIZE = ({"op": op, "shape": [4]} for op in ("add", "quantize"))
MEAN = {"op": "mean", "shape": [4], "axis": 0}


@pytest.mark.parametrize(
    ("entry", "dtypes", "expected"),
    [
        (QUANTIZE, {}, Conversion("quantize", (4,), "int8")),
        (QUANTIZE, {"dtype": " UInt8"}, Conversion("quantize", (4,), "uint8")),
        (MATMUL, {"dtype": "uint8"}, Matmul(2, 3, 4, dtype="uint8", other_dtype="int8", out_dtype="int32")),
        (LINEAR, {"dtype": "uint8"}, Linear(2, 3, 4, dtype="uint8", out_dtype="uint8")),
        (
            LINEAR,
            {"dtype": "int8", "out_dtype": "float32"},
            Linear(2, 3, 4, out_dtype="float32", dtype="int8"),
        ),
        (LINEAR, {"dtype": "float32", "out_dtype": "float32"}, Linear(2, 3, 4)),
        (CONV, {"dtype": "int8", "winograd": False}, Conv2d((1, 4, 4, 2), 2, 1, dtype="int8")),
        (ADD, {"dtype": "int8"}, Function("add", (4,), dtype="int8", other_dtype="int8", out_dtype="int8")),
        (ADD, {"out_dtype": "int8"}, Function("add", (4,), other_dtype="float32", out_dtype="int8")),
        (ADD, {"other_dtype": "float32"}, Function("add", (4,))),
        (MEAN, {"dtype": "int8", "out_dtype": "uint8"}, Mean((4,), 0, out_dtype="uint8", dtype="int8")),
    ],
)
def test_dtypes_choose_the_form_and_have_defaults(entry, dtypes, expected):
    assert problem_from_entry(entry | dtypes) == expected


@pytest.mark.parametrize(
    ("entry", "dtypes", "message"),
    [
        (LINEAR, {"dtype": "int08"}, 'unknown dtype "int08"; did you mean "int8"'),
        (LINEAR, {"dtype": 8}, "dtype"),
        (LINEAR, {"out_dtype": "int8"}, "dtype.*float32.*int8"),
        (LINEAR, {"dtype": "int8", "out_dtype": "int32"}, "out_dtype.*int32"),
        (LINEAR, {"dtype": "int8", "other_dtype": "int8"}, "residual is not true"),
        (LINEAR, {"dtype": "int8", "k": 131072}, "could overflow int32; the limit .* is 131071"),
        (MATMUL, {"dtype": "uint8", "other_dtype": "uint8", "k": 33026}, "the limit .* is 33025"),
        (MATMUL, {"dtype": "int8", "out_dtype": "int8"}, "out_dtype.*int32"),
        (ADD, {"dtype": "int32"}, "dtype.*int32"),
        (ADD, {"op": "relu", "dtype": "int8", "other_dtype": "int8"}, "relu has one operand"),
        (ADD, {"op": "softmax", "dtype": "int8"}, 'softmax takes "float32"'),
        (MEAN, {"dtype": "int8", "out_dtype": "float32"}, "out_dtype.*float32"),
        (QUANTIZE, {"dtype": "float32"}, "dtype.*int8"),
    ],
)
def test_a_dtype_that_the_op_lacks_is_explained(entry, dtypes, message):
    with pytest.raises(InputError, match=message):
        problem_from_entry(entry | dtypes)


def test_a_problems_entry_reads_back_as_the_problem():
    for problem in PROBLEMS:
        assert astuple(problem_from_entry(problem.entry())) == astuple(problem)
