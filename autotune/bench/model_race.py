"""The race of a library's whole model against the runtimes that read its ONNX file."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from timeit import Timer
from typing import Any

import msgspec

from autotune.bench.model_case import (
    ModelCase,
    Runner,
    relative_error,
    require_same_file,
    require_same_inputs,
)
from autotune.bench.model_start import measure_starts
from autotune.bench.peers import ONNX_RUNTIME, OPENVINO, describe_failure, peer_module
from autotune.bench.timing import Effort, interleave
from autotune.core.bench_results import ModelRace, ModelTiming
from autotune.core.machine import host
from autotune.library import load
from autotune.ops import Array
from autotune.util.errors import AutotuneError

MODEL_PEERS = (ONNX_RUNTIME, OPENVINO)
EXACT_MODE = f"{ONNX_RUNTIME} exact"
ROUNDS = 15
LONGEST_SECONDS = 5.0  # unless the rounds need more
RUNS_WORTH = 1000  # a small model is not raced for longer than so many of its runs


class ModelJob(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    library: str
    threads: int
    peers: list[str]
    file: str
    dims: dict[str, int]
    quantized: bool
    against: list[str]  # other libraries


def race_model(job: ModelJob, scratch: Path) -> ModelRace:
    model = _load_model(job.library, job.threads)
    case = ModelCase.of(model, Path(job.file), job.dims, job.threads)
    others = {path: _load_model(path, job.threads) for path in job.against}
    for path, other in others.items():
        require_same_inputs(model, other.inputs, Path(path))
    if job.peers:
        require_same_file(model, case.file, case.dims)

    failures: dict[str, str] = {}
    expected = None
    if ONNX_RUNTIME in job.peers:
        with _noting(failures, f"{ONNX_RUNTIME} unoptimized"):
            expected = peer_module(ONNX_RUNTIME).reference_outputs(case)
    peers = _enter_peers(job, case, failures)
    runners = [case.runner(model), *peers.values(), *map(case.runner, others.values())]
    timings = iter(_time(runners, expected, job.threads))

    # Imports leave bytecode, and the user's folder may be read-only.
    copy = shutil.copytree(job.library, scratch / "kernels", symlinks=True)
    our_start, their_starts = measure_starts(copy, case, with_peer=ONNX_RUNTIME in peers)
    return ModelRace(
        threads=job.threads,
        cpu=host().cpu,
        versions={name: peer_module(name).VERSION for name in job.peers},
        quantized=job.quantized,
        ours=next(timings),
        peers={name: next(timings) for name in peers},
        libraries={path: next(timings) for path in others},
        failures=failures,
        start=our_start,
        peer_starts=their_starts,
    )


def _load_model(library: str, threads: int) -> Any:
    kernels = load(library)
    kernels.set_num_threads(threads)
    try:
        return kernels.Model()
    except (OSError, ValueError) as error:
        raise AutotuneError(f"the model of {library} does not load: {error}") from None


def _enter_peers(job: ModelJob, case: ModelCase, failures: dict[str, str]) -> dict[str, Runner]:
    runners = {}
    for peer in job.peers:
        modes: dict[str, dict[str, bool]] = {peer: {}}
        if peer == ONNX_RUNTIME and job.quantized:
            modes[EXACT_MODE] = {"exact": True}
        for name, options in modes.items():
            with _noting(failures, name):
                runner = peer_module(peer).model_runner(case, **options)
                runner.call()
                runners[name] = runner
    return runners


@contextmanager
def _noting(failures: dict[str, str], peer: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each peer has its own; the others can still race
        failures[peer] = describe_failure(error)


def _time(runners: Sequence[Runner], expected: Sequence[Array] | None, threads: int) -> list[ModelTiming]:
    timers = [Timer(runner.call).timeit for runner in runners]
    one_round = sum(timer(1) for timer in timers)
    # A model's weights may fit in L3, where the last contestant left its own.
    effort = Effort(min(LONGEST_SECONDS, RUNS_WORTH * one_round), ROUNDS, always_warms_up=True)
    return [
        ModelTiming(
            seconds=time.seconds,
            spread=time.spread,
            error=None if expected is None else relative_error(runner.read(), expected),
        )
        for runner, time in zip(runners, interleave(timers, effort, threads), strict=True)
    ]
