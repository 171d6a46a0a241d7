"""OpenVINO: a model compiled for latency in float32, on tensors that share our arrays' memory."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import openvino

from autotune.bench.case import Arrays, Form
from autotune.bench.model_case import ModelCase, Runner
from autotune.bench.peers.onnx_graphs import graphs
from autotune.ops import Problem

VERSION = str(openvino.__version__).partition("-")[0]

_CORE = openvino.Core()


def forms(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
    for graph in graphs(problem, arrays):
        request = _request(_CORE.read_model(graph.model), threads)
        for name, array in {**graph.inputs, graph.output_name: graph.output}.items():
            request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
        yield Form(graph.name, _infer(request), graph.read)


def model_runner(case: ModelCase) -> Runner:
    model = _CORE.read_model(str(case.file))
    # It drops an input that nothing reads.
    inputs = {name: case.inputs[name] for port in model.inputs for name in port.names if name in case.inputs}
    model.reshape({name: openvino.PartialShape(list(array.shape)) for name, array in inputs.items()})
    request = _request(model, case.threads)
    for name, array in inputs.items():
        request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
    return Runner(_infer(request), lambda: [tensor.data for tensor in request.output_tensors])


def _request(model: Any, threads: int) -> Any:
    config = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # else bfloat16 or float16, where the CPU has them
        "ENABLE_CPU_PINNING": False,  # it would pin the thread that all contestants are called on
    }
    return _CORE.compile_model(model, "CPU", config).create_infer_request()


def _infer(request: Any) -> Callable[[], object]:
    """The compiled method, without the Python wrapper that sorts out arguments on every call."""
    return partial(super(openvino.InferRequest, request).infer, {}, share_outputs=True, decode_strings=False)
