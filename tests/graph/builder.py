"""Builds small ONNX models, and runs them in ONNX Runtime and in a library of ours."""

import os

import numpy as np
import onnx
from onnx import helper, numpy_helper

import autotune
from autotune.graph import read_model
from autotune.graph.onnx.reading import OnnxModel

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.set_default_logger_severity(3)


class Builder:
    """Tensors are known by their names. An array or a number among a node's inputs becomes a constant."""

    def __init__(self, opset=21, seed=0, prefix=""):
        self.opset, self.prefix, self.random = opset, prefix, np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs, self.outputs, self.feeds = [], [], [], [], {}
        self.functions, self._count, self.arrays_are_inputs = [], 0, False

    def values(self, *shape, dtype="float32"):
        if dtype == "float32":
            return np.asarray(self.random.standard_normal(shape, np.float32))
        limits = np.iinfo(dtype)
        return np.asarray(self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True))

    def input(self, *shape, dtype="float32", name=None, declared=None, value=None):
        name = name or self._name()
        self.feeds[name] = array = self.values(*shape, dtype=dtype) if value is None else value
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, declared or array.shape))
        return name

    def constant(self, value):
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, self._name()))
        return self.constants[-1].name

    def __call__(self, op, *inputs, name=None, output=None, **attributes):
        names = [x if isinstance(x, str) else self._operand(x) for x in inputs]
        domain, _, op = op.rpartition(".")
        output = output or self._name()
        self.nodes.append(helper.make_node(op, names, [output], name, domain=domain, **attributes))
        return output

    def output(self, *names):
        self.outputs += names
        return self

    def conv(self, x, channels, outputs, kernel=1, group=1, **attributes):
        weight = self.values(outputs, channels // group, kernel, kernel) / (kernel * channels**0.5)
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [kernel // 2] * 4)
        return self("Conv", x, weight, self.values(outputs), group=group, **attributes)

    def batchnorm(self, x, channels):
        weight, bias, mean, var = self.values(4, channels)
        return self("BatchNormalization", x, weight, bias, mean, var**2 + 0.5)

    def model(self):
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, outputs, self.constants)
        versions = {"": self.opset, "com.microsoft": 1, "local": bool(self.functions) * 1}
        opsets = [helper.make_opsetid(*item) for item in versions.items() if item[1]]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=self.functions)

    def save(self, folder, name="net", **options):
        onnx.save(self.model(), folder / f"{name}.onnx", **options)
        return folder / f"{name}.onnx"

    def read(self, folder):
        return read_model(self.save(folder))

    def expected(self):
        return reference(self.model().SerializeToString()).run(None, self.feeds)

    def _operand(self, value):
        if not self.arrays_are_inputs:
            return self.constant(value)
        return self.input(value=np.array(value, np.float32 if isinstance(value, float) else None, order="C"))

    def _name(self):
        self._count += 1
        return f"{self.prefix}t{self._count}"


def reference(model):
    """Unoptimized."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def folded(builder, folder):
    """The outputs, when every input is made a constant."""
    model = builder.model()
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in builder.feeds.items())
    onnx.save(model, path := folder / "constant.onnx")
    with np.errstate(all="ignore"):
        graph = OnnxModel(path).read({})
    graph.prune()
    assert (graph.refusals, graph.nodes) == ([], [])
    return [y.array for _, y in graph.outputs]


def write(path, threads="1,2", **options):
    return autotune.tune(path, out=path.parent / "generated", budget=0, threads=threads, **options)


def run_together(folder, builders):
    """Each builder's outputs. Writing a library takes seconds, so they share one; their prefixes differ."""
    whole = Builder(builders[0].opset)
    for part in ("nodes", "constants", "inputs", "outputs"):
        setattr(whole, part, [item for builder in builders for item in getattr(builder, part)])
    feeds = {name: array for builder in builders for name, array in builder.feeds.items()}
    model = autotune.load(write(whole.save(folder))).Model()
    # The second run finds the arena full of other values.
    model.run({name: np.flip(array) for name, array in feeds.items()})
    outputs = iter(model.run(feeds))
    return [[next(outputs) for _ in builder.outputs] for builder in builders]


def assert_close(found, expected, step=0.0):
    """With the `step` of a quantized result, a few of its values may be one off."""
    assert len(found) == len(expected)
    for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), f"output {index}"
        size = np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=1)
        slack = 2e-5 * size if ours.dtype == np.float32 else 0
        ours, theirs = ours.astype(float), theirs.astype(float)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=slack + step, err_msg=f"output {index}")
        assert not step or (np.abs(ours - theirs) > slack).sum() <= 1 + ours.size // 100, f"output {index}"
