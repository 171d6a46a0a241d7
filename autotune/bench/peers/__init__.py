"""The libraries that we race. Each has a module here, which is imported only if it is installed.

Such a module has `VERSION`, and `forms(problem, arrays, threads)`, which yields every way worth trying
to compute the problem with that library, and none for an op that the library lacks. Where it lacks a
function, it raises `UnsupportedError`. One that reads ONNX files also has `model_runner(case)`.
"""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from autotune.bench.case import Arrays, Form
from autotune.bench.integers import is_8_bit
from autotune.ops import Custom, Problem

QNNPACK, X86, ONNX_RUNTIME, OPENVINO = "PyTorch QNNPACK", "PyTorch x86", "ONNX Runtime", "OpenVINO"


@dataclass(frozen=True)
class Source:
    module: str  # ours, for the peer
    packages: tuple[str, ...]  # that it needs
    float32: bool = True  # which problems it is given
    integers: bool = False
    own_ops: bool = False  # a user's, whose reference is written for it
    options: Mapping[str, str] = field(default_factory=dict)  # keywords for `forms`


def _engine(name: str) -> Source:
    return Source("torch_integer_forms", ("torch",), float32=False, integers=True, options={"engine": name})


PEERS = {
    "NumPy": Source("numpy_forms", ("numpy",), own_ops=True),
    "PyTorch": Source("torch_forms", ("torch",)),
    QNNPACK: _engine("qnnpack"),
    X86: _engine("x86"),
    ONNX_RUNTIME: Source("onnxruntime_forms", ("onnx", "onnxruntime"), integers=True),
    OPENVINO: Source("openvino_forms", ("onnx", "openvino")),
    "numexpr": Source("numexpr_forms", ("numexpr",)),
    "torch.compile": Source("torch_compile_forms", ("torch",)),
}


@dataclass(frozen=True)
class Peer:
    name: str
    version: str
    forms: Callable[[Problem, Arrays, int], Iterable[Form]]


def is_installed(name: str) -> bool:
    return all(find_spec(package) for package in PEERS[name].packages)


def describe_failure(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def peer_module(name: str) -> ModuleType:
    _turn_telemetry_off()
    return import_module(f"{__name__}.{PEERS[name].module}")


def load_peer(name: str) -> Peer:
    source, module = PEERS[name], peer_module(name)

    def forms(problem: Problem, arrays: Arrays, threads: int) -> Iterable[Form]:
        takes_it = source.integers if is_8_bit(problem) else source.float32
        takes_it = source.own_ops if isinstance(problem, Custom) else takes_it
        return module.forms(problem, arrays, threads, **source.options) if takes_it else ()

    return Peer(name, module.VERSION, forms)


def _turn_telemetry_off() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # None makes the import fail, and OpenVINO then uses a stub that sends nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
