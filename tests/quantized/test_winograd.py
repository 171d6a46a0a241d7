"""The integer Winograd, which must give the very bytes of any other way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from autotune.core.machine import ISAS
from autotune.measure.comparison import poison
from autotune.measure.guarded import guarded, guarded_copy
from autotune.ops import Conv2d
from autotune.ops.gemm import integers as tiles
from tests.quantized.tools import DTYPES, centred
from tests.references import convolve
from tests.tools import target

ISA = target().isa
MOST_CHANNELS = 1827

needs_winograd = pytest.mark.only_if(ISA.dot4 != "exact", reason="exact quads are faster on this CPU")


@st.composite
def problems(draw):
    padding, layout = draw(st.tuples(*[st.integers(0, 3)] * 4)), draw(st.sampled_from(["nhwc", "nchw"]))
    size = [max(1, 3 - sum(padding[axis::2])) + draw(st.integers(0, 12)) for axis in (0, 1)]
    batch, channels = draw(st.integers(1, 3)), draw(st.integers(max(16, 2 * ISA.lanes), 70))
    return Conv2d(
        (batch, *size, channels) if layout == "nhwc" else (batch, channels, *size),
        draw(st.integers(1, 9 * ISA.lanes)),
        3,
        padding=padding,
        layout=layout,
        activation=draw(st.sampled_from([None, "relu", "silu"])),
        residual=draw(st.booleans()),
        dtype=draw(st.sampled_from(DTYPES)),
        out_dtype=draw(st.sampled_from([*DTYPES, "float32"])),
    )


@needs_winograd
@given(
    problem=problems(),
    nv=st.integers(1, tiles.MAX_VECTORS),
    mc=st.sampled_from([1, 2, 8]),
    threads=st.integers(1, 2),
    at_start=st.booleans(),
)
def test_it_gives_the_bytes_of_gemm(core, builds, problem, nv, mc, threads, at_start):
    arrays = dict(zip(problem.operands(), problem.test_inputs(np.random.default_rng(0)), strict=True))
    layer = core.layer(problem.call(), {operand.name: array for operand, array in arrays.items()})
    inputs = [guarded_copy(array, at_start=at_start) for x, array in arrays.items() if not x.constant]

    def run(**parameters):
        variant = tiles.integer_default(target(threads), True, **parameters)
        out = guarded(problem.output().shape, problem.output().dtype, at_start=at_start)
        poison(out)
        candidate = builds.candidate(problem, threads, variant)
        core.plan(problem.call(), layer, candidate, threads).time(inputs, out, 1)
        return out

    assert_array_equal(run(algorithm="winograd2", cell="wide_pairs", nv=nv, mc=mc), run(algorithm="gemm"))


def extremes(dtype, side, channels):
    """NCHW, and alike in all channels: each end of the type, and the patterns that the transforms add up."""
    y, x = np.indices((side, side))
    patterns = np.array([x < 0, x >= 0, x % 2, y % 2, (x + y) % 2, (x + y + 1) % 2, x // 2 % 2, y // 2 % 2])
    values = np.where(patterns, np.iinfo(dtype).max, np.iinfo(dtype).min).astype(dtype)
    return values[:, None].repeat(channels, 1)


@needs_winograd
@pytest.mark.parametrize("channels", [MOST_CHANNELS, MOST_CHANNELS + 1])
@pytest.mark.parametrize(
    ("zero_point", "dtype"), [(0, "uint8"), (255, "uint8"), (-128, "int8"), (127, "int8")]
)
def test_extreme_values_are_exact_up_to_the_most_channels(k, zero_point, dtype, channels):
    q, x = k.Quant(1, zero_point, dtype), extremes(dtype, 6, channels)
    weight = np.tile(extremes("int8", 3, channels), (2, 1, 1, 1))
    call = k.QConv2d(weight, 1, input=q, padding=1, layout="nchw").bind(x)
    assert call.variant["algorithm"] == ("winograd2" if channels == MOST_CHANNELS else "gemm")
    sums = channels * convolve(centred(x[:, :1], q), weight[:, :1], (1, 1), (1,) * 4, (1, 1), 1)
    assert_array_equal(call(), np.float32(sums))


@pytest.mark.parametrize("name", ISAS)
def test_the_search_offers_it_only_where_it_is_right_and_may_win(name):
    isa = ISAS[name]

    def is_offered(channels, kernel=3, **options):
        space = Conv2d((1, 9, 9, channels), 32, kernel, **options, dtype="int8").space(target(isa=isa))
        return "winograd2" in space.axes["algorithm"]

    least = max(16, 2 * isa.lanes)  # the input's transform takes a whole vector of int16
    offered = [n for n in (least - 1, least, MOST_CHANNELS, MOST_CHANNELS + 1) if is_offered(n)]
    assert offered == ([] if isa.dot4 == "exact" else [least, MOST_CHANNELS])
    for options in ({"kernel": (3, 1)}, {"stride": (1, 2)}, {"dilation": (2, 1)}, {"groups": 2}):
        assert not is_offered(64, **options)
