"""ONNX Runtime: a fully optimized session, with its inputs and output bound to our arrays."""

from collections.abc import Iterator
from functools import partial

import onnxruntime

from autotune.bench.case import Arrays, Form
from autotune.bench.integers import is_8_bit
from autotune.bench.peers.onnx_graphs import graphs
from autotune.bench.peers.onnx_integer_graphs import integer_graphs
from autotune.ops import Problem

VERSION = str(onnxruntime.__version__)


def forms(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    for graph in (integer_graphs if is_8_bit(problem) else graphs)(problem, arrays):
        session = onnxruntime.InferenceSession(graph.model, options, providers=["CPUExecutionProvider"])
        binding = session.io_binding()
        for name, array in graph.inputs.items():
            binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        out = graph.output
        binding.bind_output(graph.output_name, "cpu", 0, out.dtype, out.shape, out.ctypes.data)
        # `graph.read` keeps the arrays behind those addresses alive.
        yield Form(graph.name, partial(session.run_with_iobinding, binding), graph.read)
