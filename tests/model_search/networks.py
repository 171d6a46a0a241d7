"""Small networks with the blocks that the search of a model works on."""

import numpy as np

from autotune.codegen import Compiler
from autotune.core.machine import host
from autotune.graph import read_model
from autotune.graph.samples import Sample
from autotune.model_search import Probes
from tests.graph.builder import Builder


def probes(folder, threads=(1,)):
    return Probes(folder, Compiler.find(), host().isas[-1], threads)


def linear(b, x, k, n):
    return b("Add", b("MatMul", x, b.values(k, n) / k**0.5), b.values(n))


def inverted_residual(b, x, channels, kernel=3, stride=1):
    wide = b("Relu", b.conv(x, channels, 20))
    y = b.conv(b("Relu", b.conv(wide, 20, 20, kernel, 20, strides=[stride] * 2)), 20, channels)
    return b("Add", x, y) if stride == 1 else y


def squeeze_and_excite(b, x, channels):
    y = b("HardSwish", b.conv(b.conv(x, channels, 12), 12, 12, 3, 12))
    gate = b("Sigmoid", b.conv(b("GlobalAveragePool", y), 12, 12))
    return b.conv(b("Mul", y, gate), 12, channels)


def residual_network(folder, count=24, seed=0):
    """Some channels of its first tensor are far larger than the others. Returns its file and samples."""
    b = Builder(seed=seed)
    gains = np.where(np.arange(16) % 5, 1, 32).astype(np.float32)
    x = b(
        "Relu", b("Conv", b.input(1, 3, 12, 12, name="x"), b.values(16, 3, 3, 3) * gains[:, None, None, None])
    )
    x = b("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    y = b("Relu", b("Conv", x, b.values(8, 16, 1, 1) / gains[:, None, None] / 9))
    z = b("Relu", b("Add", b.conv(b("Relu", b.conv(y, 8, 8, 3)), 8, 8), y))
    z = b("Reshape", b("Transpose", b("Tanh", b.conv(z, 8, 32)), perm=[0, 2, 3, 1]), np.array([25, 32]))
    z = b("Add", b("Mul", z, (scales := np.where(np.arange(32) % 7, 1, 50).astype(np.float32))), 3 * scales)
    z = b("MatMul", z, b.values(32, 48) / scales[:, None] / 6)
    b.output(linear(b, b("Gelu", z), 48, 40))
    return b.save(folder), [{"x": b.values(1, 3, 12, 12)} for _ in range(count)]


def read_residual_network(folder):
    path, samples = residual_network(folder)
    return read_model(path, None, samples)


def sample(arrays):
    return Sample("a sample", arrays, {})
