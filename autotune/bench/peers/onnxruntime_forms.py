"""ONNX Runtime: a fully optimized session, with its inputs and output bound to our arrays."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import onnxruntime

from autotune.bench.case import Arrays, Form
from autotune.bench.integers import is_8_bit
from autotune.bench.model_case import ModelCase, Runner
from autotune.bench.peers.onnx_graphs import graphs
from autotune.bench.peers.onnx_integer_graphs import integer_graphs
from autotune.ops import Array, Problem

VERSION = str(onnxruntime.__version__)


def forms(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
    options = _options(threads)
    for graph in (integer_graphs if is_8_bit(problem) else graphs)(problem, arrays):
        session = onnxruntime.InferenceSession(graph.model, options, providers=["CPUExecutionProvider"])
        binding = session.io_binding()
        for name, array in graph.inputs.items():
            binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        out = graph.output
        binding.bind_output(graph.output_name, "cpu", 0, out.dtype, out.shape, out.ctypes.data)
        # `graph.read` keeps the arrays behind those addresses alive.
        yield Form(graph.name, partial(session.run_with_iobinding, binding), graph.read)


def model_runner(case: ModelCase, *, exact: bool = False) -> Runner:
    """`exact` keeps 8-bit sums from saturating on x86 without VNNI."""
    options = _options(case.threads)
    if exact:
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = _model_session(case, options)
    binding = session.io_binding()
    outputs = [np.zeros(port.shape, port.dtype) for port in case.outputs]
    for name, array in case.inputs.items():
        binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    for port, out in zip(case.outputs, outputs, strict=True):
        binding.bind_output(port.name, "cpu", 0, out.dtype, out.shape, out.ctypes.data)
    return Runner(partial(session.run_with_iobinding, binding), lambda: outputs)


def reference_outputs(case: ModelCase) -> list[Array]:
    """Of the graph as it is written."""
    options = _options(case.threads)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return list(_model_session(case, options).run([port.name for port in case.outputs], case.inputs))


def _model_session(case: ModelCase, options: Any) -> Any:
    options.log_severity_level = 3  # errors only
    for name, size in case.dims.items():
        options.add_free_dimension_override_by_name(name, size)
    return onnxruntime.InferenceSession(str(case.file), options, providers=["CPUExecutionProvider"])


def _options(threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    return options
