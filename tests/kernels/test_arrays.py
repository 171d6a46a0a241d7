"""What callers may pass, and what they are told when they may not."""

import array
import collections
import gc
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.tools import integers

N = 24
WEIGHT = integers(N, N, seed=9)


@pytest.fixture(params=["subtract", "matmul", "linear", "conv2d"])
def op(request, k):
    """A function of two (1, 2, N, N) arrays, called or bound, and its reference."""
    if request.param in ("subtract", "matmul"):
        function = getattr(k, request.param)
        return function, function.bind, getattr(np, request.param)
    layer = k.Linear(WEIGHT) if request.param == "linear" else k.Conv2d(WEIGHT[..., None, None])
    return (
        lambda a, b, out=None: layer(a, residual=b, out=out),
        lambda a, b, out=None: layer.bind(a, residual=b, out=out),
        lambda a, b: a @ WEIGHT.T + b,
    )


def operands():
    return integers(1, 2, N, N), integers(1, 2, N, N, seed=1)


def misaligned(x):
    copy = np.zeros(x.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(x.shape)
    copy[...] = x
    return copy


def read_only(x):
    return np.frombuffer(x.tobytes(), np.float32).reshape(x.shape)


class OnlyArray:
    def __init__(self, x):
        self._x = x

    def __array__(self, dtype=None, copy=None):
        return self._x


class OnlyDLPack:
    def __init__(self, x):
        self._x = x

    def __dlpack__(self, **options):
        return self._x.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._x.__dlpack_device__()


class OnlyOldDLPack(OnlyDLPack):
    """Before version 1.0, DLPack had no flag for a writable array."""

    def __dlpack__(self, stream=None):
        return self._x.__dlpack__()


class InterfaceAndOldDLPack(OnlyOldDLPack):
    @property
    def __array_interface__(self):
        return self._x.__array_interface__


class ArrayWithoutCopyKeyword(OnlyArray):
    def __array__(self, dtype=None):
        return self._x


class Copying(OnlyArray):
    def __array__(self, dtype=None, copy=None):
        return self._x.copy()


class CopyingUnlessForbidden(OnlyArray):
    def __array__(self, dtype=None, copy=None):
        if copy is False:
            raise ValueError("a copy is needed")
        return self._x.flatten().reshape(self._x.shape)


WRITES_THROUGH_DLPACK = np.lib.NumpyVersion(np.__version__) >= "2.2.5"
COPYING_FORMS = [Copying, CopyingUnlessForbidden, collections.deque]

FORMS = {
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "reversed": lambda x: x[..., ::-1, :].copy()[..., ::-1, :],
    "transposed": lambda x: x.mT.copy().mT,
    "fortran": np.asfortranarray,
    "misaligned": misaligned,
    "buffer": memoryview,
    "array protocol": OnlyArray,
    "old array protocol": ArrayWithoutCopyKeyword,
    "array interface": InterfaceAndOldDLPack,
    "dlpack": OnlyDLPack,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_serves_as_input_and_output(op, form):
    (call, _, reference), (a, b), convert = op, operands(), FORMS[form]
    result = call(convert(a), convert(b))
    assert type(result) is np.ndarray
    assert_array_equal(result, reference(a, b))
    out = convert(np.zeros_like(a))
    if form == "dlpack" and not WRITES_THROUGH_DLPACK:
        return
    assert call(a, b, out=out) is out
    assert_array_equal(np.from_dlpack(out) if form == "dlpack" else np.asarray(out), result)


@pytest.mark.parametrize("form", COPYING_FORMS)
def test_what_gives_only_a_copy_serves_as_input_but_not_as_out(op, form):
    (call, bind, reference), (a, b) = op, operands()
    assert_array_equal(call(form(a), form(b)), reference(a, b))
    for use in (call, bind):
        with pytest.raises(ValueError, match=f"^out is a {form.__name__} that gives only a copy"):
            use(a, b, out=form(np.zeros_like(a)))


@pytest.mark.parametrize("form", [*COPYING_FORMS, list])
def test_bind_refuses_an_input_that_gives_only_a_copy(k, op, form):
    bind, (a, b) = op[1], operands()
    for name, attempt in {
        "(a|x)": lambda: bind(form(a), b),
        "(b|residual)": lambda: bind(a, form(b)),
        "bias": lambda: k.layer_norm.bind(a, bias=form(WEIGHT[0])),
    }.items():
        with pytest.raises(ValueError, match=f"^{name} is a {form.__name__} that gives only a copy"):
            attempt()


@pytest.mark.parametrize("form", [memoryview, OnlyArray, ArrayWithoutCopyKeyword, OnlyDLPack, OnlyOldDLPack])
def test_a_bound_call_follows_an_input_of_any_protocol(k, form):
    x = integers(5)
    call = k.add.bind(form(x), 1)
    x *= 2
    assert_array_equal(call(), x + 1)


@pytest.mark.parametrize(
    ("version", "cause"), [("2.2.4", r"needs NumPy 2\.2\.5 or newer"), ("2.2.5", r"older than 1\.0")]
)
def test_an_out_that_dlpack_cannot_write_names_the_version(k, monkeypatch, version, cause):
    monkeypatch.setattr(np, "__version__", version)
    with pytest.raises(ValueError, match=cause):
        k.relu(integers(5), out=OnlyOldDLPack(integers(5)))


@pytest.mark.parametrize("form", [bytes, bytearray, lambda values: memoryview(bytes(values))])
def test_bytes_are_uint8(k, form):
    quant = k.Quant(0.5, 1, np.uint8)
    for function in (k.dequantize, lambda *arguments: k.dequantize.bind(*arguments)()):
        assert function(form([0, 3, 255, 0]), quant).tolist() == [-0.5, 1, 127, -0.5]
        assert function(form([]), quant).shape == (0,)
    assert k.matmul(form([1, 2]), form([3, 200])) == 403
    with pytest.raises(TypeError, match="has dtype uint8, expected float32"):
        k.relu(form([0, 0, 0, 0]))


def test_a_bytearray_serves_as_out_and_bytes_do_not(k):
    x, quant = np.float32([1, 2]), k.Quant(0.5, 1, np.uint8)
    assert k.quantize(x, quant, out=bytearray(2)) == bytes([3, 5])
    with pytest.raises(ValueError, match="out is read-only"):
        k.quantize(x, quant, out=bytes(2))


def test_read_only_and_broadcast_inputs(op):
    (call, _, reference), (a, b) = op, operands()
    repeated = np.broadcast_to(b[0, 0, 0], b.shape)
    assert_array_equal(call(read_only(a), repeated), reference(a, repeated))


@pytest.mark.peers
def test_torch_tensors_and_parameters(k):
    torch = pytest.importorskip("torch")
    module, x, out = torch.nn.Linear(5, 3), torch.ones(2, 5), torch.empty(2, 3)
    assert k.Linear(module.weight, module.bias)(x, out=out) is out
    assert torch.allclose(out, module(x), atol=1e-5)
    assert_array_equal(k.add(x.T, x.T), np.full((5, 2), 2))


def test_numbers_become_float32(k):
    assert k.multiply(array.array("f", [1, 2]), 0.1).tolist() == [np.float32(0.1), np.float32(0.2)]
    assert_array_equal(k.add(1, np.float64(2)), np.array(3, np.float32), strict=True)
    assert k.leaky_relu(-100.0) == -1


@pytest.mark.parametrize("shift", [0, 1, -1, N * N])
@pytest.mark.parametrize("which", [0, 1])
def test_out_may_overlap_an_input(op, which, shift):
    (call, _, reference), inputs = op, list(operands())
    expected, size = reference(*inputs), 2 * N * N
    memory = np.zeros(3 * size, np.float32)
    memory[size : 2 * size] = inputs[which].ravel()
    inputs[which], out = (memory[at : at + size].reshape(expected.shape) for at in (size, size + shift))
    assert_array_equal(call(*inputs, out=out), expected)


def test_out_may_overlap_an_input_that_broadcasts(k):
    x = integers(50, 40)
    expected = x - x[0]
    assert_array_equal(k.subtract(x, x[0], out=x), expected)


def test_contiguous_and_transposed_operands_are_not_copied(k):
    a, out = integers(300, 300), integers(300, 300)
    tracemalloc.start()
    k.matmul(a.T, a.T, out=out)
    k.add(a, a, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.nbytes / 4


@pytest.mark.parametrize("dtype", ["float64", "int32", ">f4"])
def test_a_wrong_dtype_is_a_type_error(op, dtype):
    call, (a, b) = op[0], operands()
    with pytest.raises(TypeError, match=f"^(a|x) has dtype {dtype}, expected float32"):
        call(a.astype(dtype), b)
    with pytest.raises(TypeError, match=f"^out has dtype {dtype}, expected float32"):
        call(a, b, out=a.astype(dtype))


def test_a_wrong_shape_or_a_read_only_out_is_a_value_error(op):
    call, (a, b) = op[0], operands()
    with pytest.raises(ValueError, match=r"^(b|residual) has shape \(5, 7\), expected"):
        call(a, integers(5, 7))
    with pytest.raises(ValueError, match=rf"^out has shape \({a.size},\), expected \(1, 2, {N}, {N}\)"):
        call(a, b, out=a.flatten())
    with pytest.raises(ValueError, match=r"^out is read-only"):
        call(a, b, out=read_only(a))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"stride": 0}, ValueError, "stride is 0"),
        ({"stride": 1.5}, TypeError, "stride is 1.5"),
        ({"stride": 2**70}, ValueError, "too large"),
        ({"padding": -1}, ValueError, "padding is -1"),
        ({"padding": (1, 2, 3)}, ValueError, "top, left, bottom, right"),
        ({"dilation": 9}, ValueError, "height of 5"),
        ({"groups": 3}, ValueError, "groups = 3 does not divide"),
        ({"groups": 2}, ValueError, r"x has shape \(1, 5, 5, 2\)"),
        ({"layout": "chwn"}, ValueError, "layout is 'chwn'"),
        ({"activation": "add"}, ValueError, "activation is"),
        ({"activation": ("clip", 6, 0)}, ValueError, "low <= high"),
        ({"bias": integers(3)}, ValueError, r"bias has shape \(3,\), expected \(4,\)"),
    ],
)
def test_a_bad_option_is_named(k, options, error, message):
    with pytest.raises(error, match=message):
        k.Conv2d(integers(4, 2, 3, 3), **options)(integers(1, 5, 5, 2))


def test_a_bound_call_reads_what_its_arrays_hold_now(op):
    (_, bind, reference), (a, b) = op, operands()
    out = np.empty_like(a)
    call = bind(a, b, out=out)
    a *= 2
    assert call() is out
    assert_array_equal(out, reference(a, b))


def test_a_bound_call_keeps_its_layer_and_arrays_alive(k):
    call = k.Linear(integers(300, 400)).bind(integers(200, 400))
    gc.collect()
    assert_array_equal(call(), integers(200, 400) @ integers(300, 400).T)


def test_a_layer_keeps_its_own_weights(k):
    weight, bias, x = WEIGHT.copy(), integers(N), integers(3, N)
    layer, expected = k.Linear(weight.T, bias), x @ weight + bias
    weight[...] = bias[...] = 0
    assert_array_equal(layer(x), expected)


def test_bind_refuses_what_would_need_a_copy(op):
    bind, (a, b) = op[1], operands()
    for form in (FORMS["strided"], misaligned):
        with pytest.raises(ValueError, match="bind expects"):
            bind(form(a), b)
        with pytest.raises(ValueError, match="bind expects"):
            bind(a, b, out=form(a))
    memory = np.zeros(a.size + 1, np.float32)
    with pytest.raises(ValueError, match="overlaps"):
        bind(memory[1:].reshape(a.shape), b, out=memory[:-1].reshape(a.shape))


def test_only_an_elementwise_input_may_be_bound_as_out(k):
    x = np.ones((2, 2), np.float32)
    double = k.add.bind(x, x, out=x)
    double()
    assert double().tolist() == [[4, 4], [4, 4]]
    with pytest.raises(ValueError, match="overlaps"):
        k.matmul.bind(x, x, out=x)
