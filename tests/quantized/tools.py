"""Quantization in float64, and quants to draw. It shares no code with autotune.ops."""

import numpy as np
from hypothesis import strategies as st

DTYPES = ("int8", "uint8")


def quants(scales=None):
    """The arguments of a Quant."""
    offsets = st.sampled_from([0, 127, 128, 255]) | st.integers(0, 255)
    return st.builds(
        lambda scale, offset, dtype: (scale, np.iinfo(dtype).min + offset, dtype),
        st.floats(0.01, 0.1) if scales is None else scales,
        offsets,
        st.sampled_from(DTYPES),
    )


def every_byte(dtype):
    return np.arange(256, dtype=np.uint8).view(dtype)


def centred(array, quant):
    return array.astype(np.int64) - quant.zero_point


def real(array, quant):
    return centred(array, quant) * quant.scale


def saturated(steps, quant):
    """NaN gives the minimum."""
    limits = np.iinfo(quant.dtype)
    integers = np.rint(np.asarray(steps, np.float64)) + quant.zero_point
    return np.asarray(np.fmin(np.fmax(integers, limits.min), limits.max)).astype(quant.dtype)


def assert_rounded(actual, values, quant, doubt=0.01):
    """Equal to the quantized values, but for those within `doubt` steps of a tie."""
    assert (actual.shape, actual.dtype) == (np.shape(values), quant.dtype)
    low, high = (saturated(values / quant.scale + sign * doubt, quant) for sign in (-1, 1))
    wrong = (actual < low) | (actual > high)
    assert not wrong.any(), (np.argwhere(wrong)[:5], actual[wrong][:5], low[wrong][:5])
