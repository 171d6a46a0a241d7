"""What tests in several folders share."""

import shutil
import struct
import subprocess
import sys
import textwrap
from typing import NamedTuple

import numpy as np
import pytest

from autotune.codegen import Compiler
from autotune.core.dtypes import PRECISIONS
from autotune.core.machine import Target, host
from autotune.library import write_library
from autotune.ops import Conversion
from autotune.ops.elementwise.function import Elementwise

needs_two_cores = pytest.mark.only_if(host().cores >= 2, reason="needs two cores")

# The fields of a problem that are keywords of the Python API.
_OPTIONS = ("activation", "axis", "ceil_mode", "count_include_pad", "dilation", "groups", "kernel", "layout")
_OPTIONS += ("output_padding", "padding", "stride", "winograd", "size", "mode", "align_corners", "precision")


def target(threads=1, isa=None):
    return Target(isa or host().isas[-1], host().caches, threads)


def write(folder, winners=(), thread_counts=(1, 2), records=None, problems=()):
    write_library(
        folder,
        name=folder.name,
        compiler=Compiler.find(),
        isa=host().isas[-1],
        caches=host().caches,
        thread_counts=thread_counts,
        winners=winners,
        records=records or {},
        problems=problems,
    )
    return folder


def require(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


def run(*command, **options):
    """What the command printed. It must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(library, code, *, first="", under=(), **options):
    """Runs code in a new interpreter, after `first`, with NumPy as np and the library as k."""
    imports = f"import numpy as np, {library.name} as k"
    script = "\n".join(["import os, sys", textwrap.dedent(first), imports, textwrap.dedent(code)])
    return run(*under, sys.executable, "-c", script, cwd=library.parent, **options).strip()


def integers(*shape, seed=0):
    """Small and never zero: sums of products are exact, and every term shows."""
    values = np.array([-3, -2, -1, 1, 2, 3], np.float32)
    return np.asarray(np.random.default_rng([seed, *shape]).choice(values, shape))


def normal(*shape, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32))


def random_bytes(dtype, *shape, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).integers(256, size=shape, dtype=np.uint8)).view(
        dtype
    )


class SavedLayout(NamedTuple):
    form: int
    width: int
    lanes: int
    detail: int
    bytes: int
    offset: int  # in the file


def saved_layouts(content):
    """The packed layouts of a saved layer, read as docs/formats.md describes them."""
    layouts, offset = [], len(content)
    for index in reversed(range(struct.unpack_from("<I", content, 12)[0])):
        entry = struct.unpack_from("<4IQ", content, 256 + 24 * index)
        offset -= entry[-1] + -entry[-1] % 64
        layouts.insert(0, SavedLayout(*entry, offset))
    return layouts


def bind(k, problem):
    """The problem's call through the Python API, and its right answer."""
    arrays = problem.test_inputs(np.random.default_rng(0))
    expected = problem.reference(*arrays)
    if problem.op == "matmul":
        a, b = arrays
        return k.matmul.bind(a.mT if problem.transpose_a else a, b.mT if problem.transpose_b else b), expected
    options = {name: value for name in _OPTIONS if (value := getattr(problem, name, None)) is not None}
    if problem.op == "batchnorm":
        return k.BatchNorm(*arrays[1:], **options).bind(arrays[0]), expected
    if problem.op == "attention":
        return k.attention.bind(*arrays[:3], mask=[*arrays, None][3], **problem.keywords()), expected
    if problem.op == "group_norm":
        return k.group_norm.bind(arrays[0], problem.groups, *arrays[1:], layout=problem.layout), expected
    if isinstance(problem, Conversion):
        return getattr(k, problem.op).bind(arrays[0], _quant(k, problem.quant)), expected
    if isinstance(problem, Elementwise):
        options = {}
    is_quantized = problem.is_integer
    if is_quantized:
        inputs, output = [_quant(k, q) for q in problem.input_quants()], _quant(k, problem.output_quant())
    if problem.call().layer is None:
        function = getattr(k, getattr(problem, "name", problem.op))
        if is_quantized:
            function = k.quantized(function, inputs=inputs, output=output)
        return function.bind(*arrays, **options), expected
    options.pop("kernel", None)
    name = type(problem).__name__
    if is_quantized:
        name = "QLinear" if problem.op == "linear" else "QConv2d"
        options.pop("winograd", None)
        options |= dict(zip(("output", "input", "residual"), (output, *inputs), strict=False))
    kind = (
        type(name, (getattr(k, name),), {"_precisions": [*PRECISIONS]})
        if problem.precision
        else getattr(k, name)
    )
    layer = kind(*arrays[1 + problem.residual :], **options)
    return layer.bind(arrays[0], residual=arrays[1] if problem.residual else None), expected


def _quant(k, quant):
    return None if quant.dtype == "float32" else k.Quant(quant.scale, quant.zero_point, quant.dtype)
