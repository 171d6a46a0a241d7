"""The libraries that we race. Each has a module here, which is imported only if it is installed.

Such a module has `VERSION`, and `forms(problem, arrays, threads)`, which yields every way worth trying
to compute the problem with that library, and none for an op that the library lacks. Where it lacks a
function, it raises `UnsupportedError`.
"""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec

from autotune.bench.case import Arrays, Form
from autotune.ops import Problem

# By name: our module for the peer, and the packages that it needs.
PEERS = {
    "NumPy": ("numpy_forms", ("numpy",)),
    "PyTorch": ("torch_forms", ("torch",)),
    "ONNX Runtime": ("onnxruntime_forms", ("onnx", "onnxruntime")),
    "OpenVINO": ("openvino_forms", ("onnx", "openvino")),
    "numexpr": ("numexpr_forms", ("numexpr",)),
    "torch.compile": ("torch_compile_forms", ("torch",)),
}


@dataclass(frozen=True)
class Peer:
    name: str
    version: str
    forms: Callable[[Problem, Arrays, int], Iterable[Form]]


def is_installed(name: str) -> bool:
    _, packages = PEERS[name]
    return all(find_spec(package) for package in packages)


def load_peer(name: str) -> Peer:
    _turn_telemetry_off()
    module_name, _ = PEERS[name]
    module = import_module(f"{__name__}.{module_name}")
    return Peer(name, module.VERSION, module.forms)


def _turn_telemetry_off() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # None makes the import fail, and OpenVINO then uses a stub that sends nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
