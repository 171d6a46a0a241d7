"""Measures the time and the peak memory of a few lines of code in a new interpreter."""

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence

from autotune.bench.timing import Samples
from autotune.core.bench_results import Start
from autotune.util.errors import AutotuneError

# The peak comes from VmHWM, because ru_maxrss would include the parent's memory from before the exec.
_SCRIPT = """
import sys, time
began = time.perf_counter()
import numpy
numpy_seconds = time.perf_counter() - began
import os, pickle
globals().update(pickle.load(sys.stdin.buffer))
began = time.perf_counter()
{}
seconds = time.perf_counter() - began
print(numpy_seconds, seconds, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
IMPORT = """
sys.path.insert(0, os.path.dirname(library))
kernels = __import__(os.path.basename(library))
"""


def measure_starts(programs: Sequence[tuple[str, Mapping[str, object]]], rounds: int) -> list[Start]:
    """Each program is code and its global variables. An untimed round first writes the bytecode."""
    results = [[_run(*program) for program in programs] for _ in range(1 + rounds)][1:]
    starts = []
    for runs in zip(*results, strict=True):
        numpy_times, times, kibibytes = zip(*runs, strict=True)
        numpy, rest = Samples([numpy_times]).seconds, Samples([times]).seconds
        starts.append(Start(seconds=numpy + rest, numpy_seconds=numpy, peak_bytes=int(max(kibibytes)) << 10))
    return starts


def _run(code: str, variables: Mapping[str, object]) -> list[float]:
    # The race's settings for malloc would raise the peak.
    unwanted = ("MALLOC_", "PYTHONDONTWRITEBYTECODE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    environment["ORT_DISABLE_TELEMETRY"] = "1"
    command = [sys.executable, "-P", "-c", _SCRIPT.format(code)]
    done = subprocess.run(command, input=pickle.dumps(variables), env=environment, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines() or [f"status {done.returncode}"]
        raise AutotuneError(f"the library did not run in a fresh process: {said[-1]}")
    return [float(word) for word in done.stdout.split()[-3:]]
