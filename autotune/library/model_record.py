"""What tuning does for a model, beyond tuning its layers."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from autotune.codegen import Compiler
from autotune.core.machine import Caches, Isa, host
from autotune.core.manifest import MODEL_FILE, ModelRecord, StepRecord, encode_record
from autotune.graph import Program, read_model
from autotune.library.profiling import pack_and_profile
from autotune.measure.results import WeightsIn
from autotune.util.errors import InputError
from autotune.workload import Workload
from autotune.workload.names import name_from_stem
from autotune.workload.writer import workload_text


def workload_of(program: Program) -> Workload:
    return Workload(name_from_stem(program.source.stem), program.counts())


def extract(path: Path, dims: Mapping[str, int]) -> tuple[str, list[str]]:
    """The model's tunable layers as a workload file, and what its user should know."""
    program = read_model(path, dims)
    left_out = [f"Left out: {line}" for line in program.refusal_lines()]
    work = workload_of(program)
    if not work.counts:
        raise InputError("\n  ".join([f"{path}: it has no layer to tune", *left_out]))
    return workload_text(work.name, work.counts), [*program.notes, *left_out]


def weights_in(program: Program, caches: Caches) -> WeightsIn:
    """Where a layer finds its weights, after all the others have run."""
    touched = program.weight_bytes() + program.arena_bytes
    return "l2" if touched <= caches.l2 // 2 else "l3" if touched <= caches.l3 // 2 else "memory"


def record_model(
    library: Path, program: Program, compiler: Compiler, isa: Isa, thread_counts: Sequence[int]
) -> None:
    """Packs and times the model where this machine can run it. Elsewhere it packs when it is loaded."""
    seconds = pack_and_profile(library, thread_counts) if host().runs(isa, compiler.architecture) else {}
    record = ModelRecord(
        source=str(program.source.resolve()),
        dims=dict(program.dims),
        arena_bytes=program.arena_bytes,
        weight_bytes=program.weight_bytes(),
        notes=list(program.notes),
        steps=[
            StepRecord(
                step.name,
                step.label,
                step.precision,
                {count: times[index] for count, times in seconds.items()},
            )
            for index, step in enumerate(program.steps)
        ],
    )
    (library / MODEL_FILE).write_bytes(encode_record(record))
