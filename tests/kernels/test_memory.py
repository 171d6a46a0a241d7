"""With `out=`, what a call takes does not grow with its arrays."""

import pytest

from tests.tools import run_python

# Ten times the area of a 112 x 112 image. It takes 30 MiB, and its im2col matrix nine times that.
SETUP = """
    def peak():
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024

    def ones(*shape):
        return np.ones(shape, np.float32)

    x, y, doubled = ones(1, 354, 354, 64), ones(1, 354, 354, 64), ones(1, 708, 708, 16)
    planar, planar_y = x.reshape(1, 64, 354, 354), y.reshape(1, 64, 354, 354)
    row, column, w = ones(64), ones(1, 354, 354, 1), ones(64, 64, 3, 3)
    before = peak()
"""
CALLS = {
    "pointwise": """
    k.add(x, row, out=y), k.multiply(column, x, out=y), k.gelu(x, out=x), k.gate(x, 2, row, out=y)
    k.BatchNorm(row, row, activation="silu")(x, out=y)
    k.BatchNorm(row, row, layout="nchw")(planar, out=planar)
    k.softmax(x, out=y), k.softmax(x, 1, out=x), k.mean(x, -1, keepdims=True, out=column)
    k.mean(x, (0, 1, 2), out=row)
    """,
    "scattered mean": """
    k.mean(doubled.reshape(-1, 2, 2, 2, 2, 2), (0, 3, 5), out=row[:8].reshape(2, 2, 2))
    k.mean(x.reshape(-1, 2, 2, 2), (0, 3), out=row[:4].reshape(2, 2))
    """,
    "quantized": """
    q, bytes_ = k.Quant(0.1), doubled.view(np.int8).reshape(2, 2, 354, 354, 64)
    for layout, a, b in (("nhwc", *bytes_[0]), ("nchw", *bytes_[1].reshape(2, 64, 354, 354))):
        for weight, groups in ((np.int8(w), 1), (np.int8(w[:, :1]), 64)):
            options = {"padding": 1, "groups": groups, "layout": layout, "activation": "silu"}
            k.QConv2d(weight, 1, input=q, **options)(a[None], out=x.reshape(1, *a.shape))
    k.quantized(k.maximum, inputs=[q, q], output=None)(a, b, out=planar[0])
    """,
    "windows": """
    for layout, a, b in (("nhwc", x, y), ("nchw", planar, planar_y)):
        k.Conv2d(w, padding=1, layout=layout)(a, residual=b, out=b)
        k.Conv2d(w, padding=1, layout=layout, winograd=False)(a, out=b)
        k.Conv2d(w[:, :1], padding=1, groups=64, layout=layout)(a, out=b)
        k.ConvTranspose2d(w, padding=1, layout=layout)(a, out=b)
        k.avg_pool2d(a, 3, stride=1, padding=1, layout=layout, out=b)
    k.ConvTranspose2d(w[:, :16, :2, :2], stride=2)(x, out=doubled)
    """,
}


@pytest.mark.parametrize("calls", CALLS)
def test_a_large_image_needs_only_cache_sized_scratch_space(library, calls):
    report = "\n    print((peak() - before) / (x.nbytes / 2**20))"
    assert float(run_python(library, SETUP + CALLS[calls] + report)) < 0.4
