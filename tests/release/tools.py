"""v1.tar.xz holds a user's project as the first release left it; see tools/write_release_sample.py.

These tests use public behaviour alone, so that they stay as they are when the internals change.
"""

import json
import platform
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx.reference import ReferenceEvaluator

import autotune
from tests.references import convolve, convolve_transposed, in_layout, pool
from tests.tools import integers, run

needs_x86 = pytest.mark.only_if(platform.machine() == "x86_64", reason="the released libraries are for sse4")


def unpack(folder):
    with tarfile.open(Path(__file__).with_name("v1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def command(*words, cwd):
    return run(sys.executable, "-m", "autotune", *words, cwd=cwd)


def kernels_of(library):
    return json.loads((library / "manifest.json").read_text())["kernels"]


IMAGE = integers(1, 12, 12, 16)
_PLANES = np.moveaxis(IMAGE, -1, 1)


def layer_cases(k):
    """A layer for each such entry of kernels.toml, with its input and its right answer."""
    rows, matrix = integers(7, 64), integers(48, 64)
    # The sums are multiples of 1/4 of the output's scale, and none is near the limits of int8.
    quants = {"input": k.Quant(0.5), "output": k.Quant(1, 5)}
    yield k.Linear(matrix), rows, rows @ matrix.T
    yield k.QLinear(np.int8(matrix), 0.5, **quants), np.int8(rows), rows @ matrix.T / 4 + 5
    for groups in (1, 16):
        filters, window = integers(16, 16 // groups, 3, 3), {"padding": 1, "groups": groups}
        sums = in_layout(convolve(_PLANES, filters, (1, 1), [1] * 4, (1, 1), groups), "nhwc")
        yield k.Conv2d(filters, **window), IMAGE, sums
        yield k.QConv2d(np.int8(filters), 0.5, **quants, **window), np.int8(IMAGE), sums / 4 + 5
    filters = integers(16, 8, 2, 2)
    sums = convolve_transposed(_PLANES, filters, (2, 2), [0] * 4, (1, 1), 1)
    yield k.ConvTranspose2d(filters, stride=2), IMAGE, in_layout(sums, "nhwc")
    mean = integers(16)
    yield k.BatchNorm(mean, np.full(16, 3, np.float32), eps=1), IMAGE, (IMAGE - mean) / 2


def _calls(k):
    """A bound call for each entry of kernels.toml, with its right answer."""
    for layer, x, expected in layer_cases(k):
        yield layer.bind(x), expected
    a, b = integers(24, 56), integers(56, 40)
    yield k.matmul.bind(a, b), a @ b
    yield k.matmul.bind(np.int8(a), np.int8(b)), a @ b
    for op in ("max_pool2d", "avg_pool2d"):
        expected = in_layout(pool(op, _PLANES, (2, 2), (2, 2), [0] * 4, False), "nhwc")
        yield getattr(k, op).bind(IMAGE, 2), expected
    other, quant = integers(*IMAGE.shape, seed=1), k.Quant(0.5, 1)
    yield k.mean.bind(IMAGE, (1, 2)), IMAGE.mean((1, 2))
    yield k.softmax.bind(IMAGE), np.exp(IMAGE) / np.exp(IMAGE).sum(-1, keepdims=True)
    yield k.exp.bind(IMAGE), np.exp(IMAGE)
    yield k.quantize.bind(IMAGE, quant), IMAGE * 2 + 1
    yield k.dequantize.bind(np.int8(IMAGE), quant), (IMAGE - 1) / 2
    yield k.add.bind(IMAGE, other), IMAGE + other
    add = k.quantized(k.add, inputs=[quant, quant], output=quant)
    yield add.bind(np.int8(IMAGE), np.int8(other)), IMAGE + other - 1
    yield k.gate.bind(IMAGE, other), IMAGE / (1 + np.exp(-other))
    x, weight = integers(3, 40), integers(40)
    yield k.rmsnorm.bind(x, weight), x / np.sqrt((x * x).mean(1, keepdims=True)) * weight


def assert_right(found, expected):
    """An integer result is the expected value rounded; a float32 one may come from Winograd."""
    assert found.shape == expected.shape
    slack = 1e-5 * np.abs(expected).max() if found.dtype == np.float32 else 0.5
    assert_allclose(found, expected, rtol=0, atol=slack)


def check_kernels(library):
    """Every entry of kernels.toml gets a winner of the manifest's, and the right answer."""
    winners = [kernel["variant"] for kernel in kernels_of(library)]
    calls = list(_calls(autotune.load(library)))
    assert len(calls) == len(winners)
    for call, expected in calls:
        assert (call.source, call.variant in winners) == ("tuned", True)
        assert_right(call(), expected)


def check_model(library, source):
    model = autotune.load(library).Model()
    assert [(name, shape, dtype) for name, shape, dtype in model.inputs] == [
        ("image", (1, 4, 6, 6), np.float32),
        ("prior", (1, 5), np.uint8),
    ]
    feeds = {"image": integers(1, 4, 6, 6), "prior": np.uint8([[0, 3, 9, 100, 255]])}
    expected = ReferenceEvaluator(str(source)).run(None, feeds)
    for found, answer in zip(model.run(feeds), expected, strict=True):
        assert_right(found, answer)
