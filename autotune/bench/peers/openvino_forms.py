"""OpenVINO: a model compiled for latency in float32, on tensors that share our arrays' memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import openvino

from autotune.bench.case import Arrays, Form, UnsupportedError
from autotune.bench.job import ModelJob
from autotune.bench.peers.onnx_graphs import graphs
from autotune.ops import Problem

VERSION = str(openvino.__version__).partition("-")[0]

_CORE = openvino.Core()


def forms(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
    for graph in graphs(problem, arrays):
        try:
            model = _CORE.read_model(graph.model)
        except Exception as error:
            if "No conversion rule found" in str(error):
                raise UnsupportedError(graph.name) from error
            raise
        request = _request(model, {**graph.inputs, graph.output_name: graph.output}, threads)
        yield Form(graph.name, _infer(request), graph.read)


def model_form(job: ModelJob, inputs: Arrays, ports: Sequence[Any]) -> Form:
    model = _CORE.read_model(job.file)
    # OpenVINO drops an input that nothing reads.
    used = {name: inputs[name] for port in model.inputs for name in port.names if name in inputs}
    model.reshape({name: openvino.PartialShape(list(array.shape)) for name, array in used.items()})
    request = _request(model, used, job.threads)
    return Form("request", _infer(request), lambda _: [tensor.data for tensor in request.output_tensors])


def _request(model: Any, arrays: Arrays, threads: int) -> Any:
    config = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # else bfloat16 or float16, where the CPU has them
        "ENABLE_CPU_PINNING": False,  # it would pin the thread that calls all the other libraries too
    }
    request = _CORE.compile_model(model, "CPU", config).create_infer_request()
    request.arrays = arrays  # its tensors share their memory, so keep them alive with it
    for name, array in arrays.items():
        request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
    return request


def _infer(request: Any) -> Callable[[], object]:
    """The compiled method, without the Python wrapper that sorts out arguments on every call."""
    return partial(super(openvino.InferRequest, request).infer, {}, share_outputs=True, decode_strings=False)
