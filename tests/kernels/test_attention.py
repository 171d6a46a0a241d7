"""attention, on its edge cases and on drawn shapes, masks and strides."""

import tracemalloc

import numpy as np
import pytest

from autotune.ops.attention.attention import attended

LOWEST = np.finfo(np.float32).min


def plain(q, k, v, mask=None, causal=False, scale=None):
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1).astype(float) for x in (k, v))
    scores = (q @ k.mT * (q.shape[3] ** -0.5 if scale is None else scale)).astype(np.float32)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if causal:
        scores = np.where(np.tri(q.shape[2], k.shape[2], k.shape[2] - q.shape[2], bool), scores, -np.inf)
    weights = np.exp(scores - scores.astype(float).max(-1, keepdims=True, initial=-1e300))
    return weights @ v / weights.sum(-1, keepdims=True).clip(1)


def equal_scores(k, queries, values, heads=1, **options):
    v = np.float32(values).reshape(1, -1, np.shape(values)[-1], 1)
    return k.attention(np.zeros((1, heads, queries, 1), "f"), v, v, **options).ravel().tolist()


def test_the_edge_cases(k):
    assert equal_scores(k, 2, [2, 4], mask=np.array([[True, False], [False, False]])) == [2, 0]
    assert equal_scores(k, 3, [2, 4], mask=np.float32([[0, -np.inf], [LOWEST] * 2, [-np.inf] * 2])) == [
        2,
        3,
        0,
    ]
    assert equal_scores(k, 2, [1, 2, 3, 6], causal=True) == [2, 3]
    assert equal_scores(k, 3, [5], causal=True) == [0, 0, 5]
    assert equal_scores(k, 1, [[10], [20]], heads=4) == [10, 10, 20, 20]
    assert equal_scores(k, 1, [2, 4], mask=np.False_) == [0]


def test_empty_arrays(k):
    q, none = np.ones((1, 2, 3, 4), "f"), np.ones((1, 2, 0, 4), "f")
    np.testing.assert_array_equal(k.attention(q, none, none), 0 * q)
    assert k.attention(none, q, q).shape == none.shape
    np.testing.assert_allclose(k.attention(q[..., :0], q[..., :0], q), q, 1e-6)


def test_a_nan_spoils_its_own_row_and_large_scores_none(k):
    q, keys, v = np.random.default_rng(0).standard_normal((3, 1, 1, 40, 8), "f")
    q[0, 0, 3, 0] = np.nan
    q[0, 0, 5] *= 1e20
    found = k.attention(q, keys, v)[0, 0]
    assert np.flatnonzero(np.isnan(found).any(1)).tolist() == [3]
    np.testing.assert_array_equal(found[5], v[0, 0, (keys[0, 0] @ q[0, 0, 5]).argmax()])


@pytest.mark.parametrize(("keys", "depth", "spread"), [(1, 1, 1), (40, 8, 0), (700, 64, 1), (300, 33, 30)])
def test_the_stated_bound(k, keys, depth, spread):
    random = np.random.default_rng(0)
    q, (key, v) = (
        spread * random.standard_normal((1, 2, 19, depth), "f"),
        random.random((2, 1, 2, keys, depth), "f"),
    )
    mask = random.standard_normal((19, keys), "f")
    largest = (np.abs(q) @ key.mT / depth**0.5 + np.abs(mask)).max(-1, keepdims=True)
    expected = attended(q, key, v, mask=mask)
    bound = (32 + 2 * keys**0.5 + 2 * (depth + 8) * largest) * 2.0**-24 * expected
    assert (np.abs(k.attention(q, key, v, mask=mask) - expected) <= bound).all()


@pytest.mark.parametrize("seed", range(60))
def test_drawn_problems(k, seed):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def array(*shape):
        """Dense, or a slice of heads that lie side by side, or backwards."""
        wide = random.standard_normal((shape[0], shape[2], shape[1], shape[3] + 5), "f").swapaxes(1, 2)[
            ..., 2:-3
        ]
        return pick(wide, wide.copy(), wide[:, :, ::-1])

    batch, kv_heads, length, keys = pick(1, 2), pick(1, 3), pick(1, 2, 7, 70), pick(1, 9, 64, 300, 700)
    heads, depth = kv_heads * pick(1, 2), pick(1, 8, 33, 64)
    operands = (
        array(batch, heads, length, depth),
        array(batch, kv_heads, keys, depth),
        array(batch, kv_heads, keys, pick(depth, 5)),
    )
    rows = tuple(pick(1, size) for size in (batch, heads, length))[pick(0, 0, 2, 3) :]
    first, end = random.integers(keys + 1, size=(2, *rows, 1)) * np.array([pick(0, 1), 1]).reshape(
        2, *[1] * (len(rows) + 1)
    )
    sees = (
        (np.arange(keys) >= first)
        & (np.arange(keys) < end)
        & (random.random((*rows, keys)) < pick(0.7, 1, 1))
    )
    bias = pick(0, 1) * random.standard_normal(sees.shape, "f")
    mask = pick(
        None, sees, sees[..., :1], *(np.where(sees, bias, fill).astype("f") for fill in (-np.inf, LOWEST))
    )
    options = {"mask": mask, "causal": pick(False, True), "scale": pick(None, None, 0.5, -0.25, 0.0)}
    with np.errstate(all="ignore"):
        expected = plain(*operands, **options)
    np.testing.assert_allclose(k.attention(*operands, **options), expected, atol=2e-5)


def test_slices_of_one_product_are_read_in_place(k):
    fused = np.random.default_rng(0).standard_normal((2, 500, 3, 4, 16), "f")
    views, out = fused.transpose(2, 0, 3, 1, 4), np.empty((2, 4, 500, 16), "f")
    call = k.attention.bind(*views, causal=True, out=out)
    fused *= 2
    np.testing.assert_allclose(call(), plain(*views, causal=True), atol=1e-4)
    tracemalloc.start()
    k.attention(*views, causal=True, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes / 4


def test_out_may_be_an_input(k):
    q = np.random.default_rng(0).standard_normal((1, 2, 70, 8), "f")
    expected = plain(q, q, q)
    np.testing.assert_allclose(k.attention(q, q, q, out=q), expected, atol=1e-5)


def test_bad_arguments_are_named(k):
    q = np.ones((1, 4, 3, 8), "f")
    for arguments, options, kind, message in (
        ((q[0], q, q), {}, ValueError, "q has shape"),
        ((q, q[:, :3], q[:, :3]), {}, ValueError, "a divisor of its heads"),
        ((q, q, q[:, :, :2]), {}, ValueError, "v has shape"),
        ((q, q, q), {"mask": np.ones((2, 1, 1, 3), bool)}, ValueError, "mask has shape"),
        ((q, q, q), {"mask": np.ones(3)}, TypeError, "mask has dtype float64"),
        ((q, q, q), {"scale": np.inf}, ValueError, "scale"),
        ((q, q, q), {"precision": "int4"}, ValueError, "precision"),
    ):
        with pytest.raises(kind, match=message):
            k.attention(*arguments, **options)
