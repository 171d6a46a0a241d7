"""Races a library's whole model against the runtimes that read its ONNX file."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from autotune.bench.case import Form
from autotune.bench.fresh_start import IMPORT, measure_starts
from autotune.bench.job import ModelJob, private_copy
from autotune.bench.peers import ONNX_RUNTIME, peer_module, recording_failure
from autotune.bench.timing import Effort, interleave, paired_ratio
from autotune.core.bench_results import ModelRace, ModelTiming
from autotune.core.machine import host
from autotune.core.manifest import read_model_record
from autotune.graph import read_model
from autotune.graph.feeds import made_up
from autotune.library.distance import relative_error
from autotune.util.errors import AutotuneError, InputError

ROUNDS = 15
LONGEST_SECONDS = 5.0  # unless the rounds need more
MOST_RUNS = 1000  # against peers alone, a small model is raced only as long as this many runs take
STARTS = 5

_OUR_START = f"""{IMPORT}
kernels.set_num_threads(threads)
model = kernels.Model()
model.run(inputs)
"""
_ONNX_RUNTIME_START = """
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = threads
for dim in dims.items():
    options.add_free_dimension_override_by_name(*dim)
session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
session.run(None, inputs)
"""


def race_model(job: ModelJob, scratch: Path) -> ModelRace:
    model, others = _load_model(job, job.library), {path: _load_model(job, path) for path in job.against}
    for path, other in others.items():
        _require_same_inputs(model, other.inputs, path)
    if job.peers:
        _require_same_file(model, job)
    inputs = made_up(model.inputs, record.feeds if (record := read_model_record(Path(job.library))) else {})

    failures: dict[str, str] = {}
    expected, peers = None, {}
    if ONNX_RUNTIME in job.peers:
        with recording_failure(failures, f"{ONNX_RUNTIME} unoptimized"):
            expected = peer_module(ONNX_RUNTIME).reference_outputs(job, inputs, model.outputs)
    for peer in job.peers:
        modes: dict[str, dict[str, bool]] = {peer: {}}
        if peer == ONNX_RUNTIME and job.quantized:
            modes[f"{peer} exact"] = {"exact": True}
        for name, options in modes.items():
            with recording_failure(failures, name):
                form = peer_module(peer).model_form(job, inputs, model.outputs, **options)
                form.call()
                peers[name] = form
    ours, *theirs = (Form("run", partial(x.run, inputs), list) for x in (model, *others.values()))
    forms = [ours, *peers.values(), *theirs]
    one_round = sum(form.time(1) for form in forms)
    # Always warm up: a model's weights may fit in L3, where the previous runtime has left its own.
    seconds = LONGEST_SECONDS if others else min(LONGEST_SECONDS, MOST_RUNS * one_round)
    effort = Effort(seconds, ROUNDS, always_warms_up=True)
    results = interleave([form.time for form in forms], effort, job.threads)
    timings = (
        ModelTiming(
            seconds=samples.seconds,
            spread=samples.spread,
            error=None if expected is None else relative_error(form.run(), expected),
            ratio=paired_ratio([samples], results[:1]) if form in theirs else None,
        )
        for form, samples in zip(forms, results, strict=True)
    )

    library = str(private_copy(job.library, scratch))
    given = {"library": library, "file": job.file, "dims": job.dims, "threads": job.threads, "inputs": inputs}
    programs = [_OUR_START, _ONNX_RUNTIME_START] if ONNX_RUNTIME in peers else [_OUR_START]
    start, *peer_starts = measure_starts([(code, given) for code in programs], STARTS)
    return ModelRace(
        threads=job.threads,
        cpu=host().cpu,
        versions={name: peer_module(name).VERSION for name in job.peers},
        quantized=job.quantized,
        ours=next(timings),
        peers={name: next(timings) for name in peers},
        libraries={path: next(timings) for path in others},
        failures=failures,
        start=start,
        peer_starts=dict(zip([ONNX_RUNTIME], peer_starts, strict=False)),
    )


def _load_model(job: ModelJob, library: str) -> Any:
    kernels = job.load(library)
    try:
        return kernels.Model()
    except (OSError, ValueError) as error:
        raise AutotuneError(f"the model of {library} does not load: {error}") from None


def _require_same_file(model: Any, job: ModelJob) -> None:
    record = read_model_record(Path(job.library))
    program = read_model(Path(job.file), job.dims, ops=record.ops if record else None)
    _require_same_inputs(model, program.inputs, job.file)
    ours, theirs = [port.name for port in model.outputs], [name for name, _ in program.outputs]
    if ours != theirs:
        raise InputError(f"{job.file} has the outputs {theirs}, but the library's model has {ours}")


def _require_same_inputs(model: Any, inputs: Iterable[Any], owner: str) -> None:
    ours, theirs = (
        ", ".join(sorted(f"{port.name!r} {port.dtype}{list(port.shape)}" for port in ports))
        for ports in (model.inputs, inputs)
    )
    if ours != theirs:
        raise InputError(f"{owner} takes the inputs {theirs}, but the library's model takes {ours}")
