"""Writes model/model.json, which lists a model's steps and their times."""

from collections.abc import Sequence
from pathlib import Path

from autotune.codegen import Compiler
from autotune.core.machine import Isa, host
from autotune.core.manifest import MODEL_FILE, ModelRecord, StepRecord, encode_record
from autotune.graph import Program
from autotune.library.profiling import pack_and_profile


def record_model(
    library: Path, program: Program, compiler: Compiler, isa: Isa, thread_counts: Sequence[int]
) -> None:
    """If this machine cannot run the library, the steps get no times and the weights are packed on load."""
    seconds = pack_and_profile(library, thread_counts) if host().runs(isa, compiler.architecture) else {}
    record = ModelRecord(
        source=bytes(program.source.resolve()).decode(errors="replace"),  # JSON holds only Unicode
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
