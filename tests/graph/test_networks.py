"""Whole networks on photos, against ONNX Runtime, unoptimized. `-s` shows the figures.

$AUTOTUNE_TEST_MODELS is a folder of NAME.onnx, quantized NAME.FORM.onnx, and inputs_SIZE.npy with a batch
of photos for each input size.
"""

import copy
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import autotune
from autotune.graph import read_model
from tests.graph.builder import reference

pytestmark = pytest.mark.exhaustive

FOLDER = os.environ.get("AUTOTUNE_TEST_MODELS")
PATHS = sorted(Path(FOLDER).glob("*.onnx")) if FOLDER else []
QUANTIZED = [path for path in PATHS if "." in path.stem]


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=[path.stem for path in paths])


def load(path, out):
    return autotune.load(autotune.tune(path, out=out, budget=0, threads=1)).Model()


def photos(path, session):
    (port,) = session.get_inputs()
    batch = np.load(path.with_name(f"inputs_{port.shape[-1]}.npy"))
    return [{port.name: photo.reshape(port.shape)} for photo in batch]


def results(path, out):
    session, model = reference(path), load(path, out)
    return [(model.run(x)[0].ravel(), session.run(None, x)[0].ravel()) for x in photos(path, session)]


@each([path for path in PATHS if path not in QUANTIZED])
def test_float32_is_close(path, tmp_path):
    error = max(np.linalg.norm(x - y) / np.linalg.norm(y) for x, y in results(path, tmp_path))
    print(f"{path.name}: relative L2 {error:.1e}")
    assert error < 1e-4


@each([path for path in QUANTIZED if path.name.startswith("resnet")])
def test_a_resnet_gives_the_top_class(path, tmp_path):
    pairs = results(path, tmp_path)
    step = min(np.diff(np.unique(theirs)).min() for _, theirs in pairs)
    behind = [round((theirs.max() - theirs[ours.argmax()]) / step) for ours, theirs in pairs]
    same = sum(ours.argmax() == theirs.argmax() for ours, theirs in pairs)
    print(f"{path.name}: the same class on {same} of {len(pairs)}; steps behind the top {behind}")
    assert max(behind) <= 2


def rounded_tensors(graph):
    """Those between steps. The sigmoid of a SiLU is within a table."""
    by_output = {node.output[0]: node for node in graph.node}

    def before(name, *ops):
        for op in ops:
            if name not in by_output or by_output[name].op_type != op:
                return None
            name = by_output[name].input[0]
        return name

    inner = {
        before(gate, "DequantizeLinear")
        for node in graph.node
        for x, gate in ([node.input] if node.op_type == "Mul" else [])
        if before(x, "DequantizeLinear")
        == before(gate, "DequantizeLinear", "QuantizeLinear", "Sigmoid", "DequantizeLinear")
    }
    return [name for name, node in by_output.items() if node.op_type.startswith("Q") and name not in inner]


def with_unsigned_weights(model):
    """The same function. Without VNNI, ONNX Runtime's sums of uint8 times int8 saturate in operator form."""
    model = copy.deepcopy(model)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    layers = [node for node in model.graph.node if node.op_type in ("QLinearConv", "QLinearMatMul", "QGemm")]
    layers = [node for node in layers if constants[node.input[2]].data_type == onnx.TensorProto.UINT8]
    for name in {node.input[index] for node in layers for index in (3, 5)}:
        if (signed := numpy_helper.to_array(constants[name])).dtype == np.int8:
            constants[name].CopyFrom(numpy_helper.from_array(np.asarray(signed.view(np.uint8) ^ 128), name))
    return model


@each(QUANTIZED)
def test_each_step_is_in_int8_and_within_one(path, tmp_path):
    program = read_model(path)
    floats = [step.label for step in program.steps if step.problem and step.precision != "int8"]
    assert not floats

    # The graph is cut at each rounding, and every piece is given the reference's own input.
    model = onnx.load(path)
    names = rounded_tensors(model.graph)
    del model.graph.output[:]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = reference(with_unsigned_weights(model).SerializeToString())
    feeds = photos(path, session)
    for name, array in zip(names, session.run(None, feeds[0]), strict=True):
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(f"given {name}", kind, array.shape))
    for node in model.graph.node:
        node.input[:] = [f"given {name}" if name in names else name for name in node.input]
    onnx.save(model, tmp_path / "pieces.onnx")
    pieces, worst, differing, total = load(tmp_path / "pieces.onnx", tmp_path), 0, 0, 0
    for feed in feeds:
        expected = session.run(None, feed)
        given = {f"given {name}": array for name, array in zip(names, expected, strict=True)}
        for ours, theirs in zip(pieces.run(feed | given), expected, strict=True):
            steps = np.abs(ours.astype(np.int16) - theirs)
            worst = max(worst, steps.max())
            differing, total = differing + np.count_nonzero(steps), total + steps.size
    print(f"{path.name}: {len(names)} tensors, at most {worst} off, in {differing / total:.1e} of the values")
    assert worst <= 1
