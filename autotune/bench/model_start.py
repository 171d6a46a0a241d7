"""From a fresh process to a model's first result: the time, and the peak of memory."""

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from autotune.bench.model_case import ModelCase
from autotune.bench.peers import ONNX_RUNTIME
from autotune.bench.timing import estimate
from autotune.core.bench_results import Start
from autotune.util.errors import AutotuneError

STARTS = 5

# ru_maxrss would count the parent's memory, from before the exec.
_SCRIPT = """
import sys, time
began = time.perf_counter()
import numpy
numpy_seconds = time.perf_counter() - began
import pickle
folder, name, file, dims, threads, inputs = pickle.load(sys.stdin.buffer)
began = time.perf_counter()
{}
seconds = numpy_seconds + time.perf_counter() - began
print(seconds, numpy_seconds, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
_OURS = """
sys.path.insert(0, folder)
kernels = __import__(name)
kernels.set_num_threads(threads)
model = kernels.Model()
model.run(inputs)
"""
_ONNX_RUNTIME = """
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = threads
for dim in dims.items():
    options.add_free_dimension_override_by_name(*dim)
session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
session.run(None, inputs)
"""


def measure_starts(library: Path, case: ModelCase, *, with_peer: bool) -> tuple[Start, dict[str, Start]]:
    """Ours, and ONNX Runtime's. They take turns, and the first turn only leaves bytecode and cached files."""
    given = pickle.dumps(
        (str(library.parent), library.name, str(case.file), case.dims, case.threads, case.inputs)
    )
    # The race's settings for malloc would raise the peak.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("MALLOC_", "PYTHONDONTWRITEBYTECODE"))
    } | {"ORT_DISABLE_TELEMETRY": "1"}
    bodies = [_OURS, _ONNX_RUNTIME] if with_peer else [_OURS]
    rounds = [[_start(body, given, environment) for body in bodies] for _ in range(1 + STARTS)]
    ours, *theirs = (_summary(starts) for starts in zip(*rounds[1:], strict=True))
    return ours, {ONNX_RUNTIME: theirs[0]} if with_peer else {}


def _start(body: str, given: bytes, environment: Mapping[str, str]) -> Start:
    command = [sys.executable, "-P", "-c", _SCRIPT.format(body)]
    done = subprocess.run(command, input=given, env=environment, capture_output=True, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines() or [f"status {done.returncode}"]
        raise AutotuneError(f"the model did not run in a fresh process: {said[-1]}")
    seconds, numpy_seconds, kibibytes = done.stdout.split()[-3:]
    return Start(seconds=float(seconds), numpy_seconds=float(numpy_seconds), peak_bytes=int(kibibytes) << 10)


def _summary(starts: Sequence[Start]) -> Start:
    numpy_seconds = estimate([start.numpy_seconds for start in starts]).seconds
    rest = estimate([start.seconds - start.numpy_seconds for start in starts]).seconds
    peak_bytes = max(start.peak_bytes for start in starts)
    return Start(seconds=numpy_seconds + rest, numpy_seconds=numpy_seconds, peak_bytes=peak_bytes)
