"""OpenVINO: a model compiled for latency in float32, on tensors that share our arrays' memory."""

from collections.abc import Iterator
from functools import partial

import openvino

from autotune.bench.case import Arrays, Form
from autotune.bench.peers.onnx_graphs import graphs
from autotune.ops import Problem

VERSION = str(openvino.__version__).partition("-")[0]

_CORE = openvino.Core()


def forms(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
    config = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # else bfloat16 or float16, where the CPU has them
        "ENABLE_CPU_PINNING": False,  # it would pin the thread that all contestants are called on
    }
    for graph in graphs(problem, arrays):
        request = _CORE.compile_model(_CORE.read_model(graph.model), "CPU", config).create_infer_request()
        for name, array in {**graph.inputs, graph.output_name: graph.output}.items():
            request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
        # The compiled method, without the Python wrapper that sorts out arguments on every call.
        infer = super(openvino.InferRequest, request).infer
        yield Form(graph.name, partial(infer, {}, share_outputs=True, decode_strings=False), graph.read)
