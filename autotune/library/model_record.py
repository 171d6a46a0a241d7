"""Packs, checks and times a new library's model, for model/model.json."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from autotune.codegen import Compiler
from autotune.core.machine import Isa, host
from autotune.core.manifest import ModelRecord, StepRecord
from autotune.graph import Program
from autotune.library.model_check import ModelCheck
from autotune.library.model_process import is_native, model_process
from autotune.util.errors import AutotuneError


@dataclass
class _Findings:
    notes: list[str] = field(default_factory=list)
    seconds: dict[int, list[float]] = field(default_factory=dict)  # of each step, by thread count
    distance: float | None = None


def _try_out(library: Path, program: Program, thread_counts: Sequence[int], is_narrow: bool) -> _Findings:
    found, feeds = _Findings(), []
    with model_process(library) as process:
        process("pack", thread_counts)
        check = ModelCheck(program, process, compares=not is_narrow)
        for size in program.sizes:
            if note := check.run(size, max(thread_counts)):
                found.notes.append(note)
                continue
            feeds.append(feed := size.feed(program.graph.inputs))
            for count in thread_counts if size is program.sizes[0] else ():
                if seconds := process("profile", feed, count):
                    found.seconds[count] = seconds
        if (
            feeds
            and find_spec("onnxruntime")
            and all(node.op != "random" for node in program.graph.all_nodes())
        ):
            with suppress(AutotuneError):  # It does not run every model that we do.
                found.distance = process("distance", program.source.absolute(), feeds)
    return found


def model_record(
    library: Path,
    program: Program,
    compiler: Compiler,
    isa: Isa,
    thread_counts: Sequence[int],
    is_narrow: bool,
) -> ModelRecord:
    """If this machine cannot run the library, nothing is checked or timed, and it packs when loaded.

    If the tuner lowered its precision, it is not compared with the graph here.
    """
    runs = host().runs(isa, compiler.architecture) and is_native(library)
    found = (
        _try_out(library, program, thread_counts, is_narrow)
        if runs
        else _Findings(["The model was not checked, since this machine cannot run its library."])
    )
    bands = {step: chain.rows_at(program.sizes[0].values) for chain in program.chains for step in chain.steps}
    return ModelRecord(
        source=bytes(program.source.resolve()).decode(errors="replace"),  # JSON holds only Unicode
        dims=dict(program.sizes[0].dims),
        arena_bytes=program.arena_bytes,
        weight_bytes=program.weight_bytes(),
        notes=[*program.notes, *found.notes],
        steps=[
            StepRecord(
                step.name,
                program.labels[index],
                step.precision,
                {count: times[index] for count, times in found.seconds.items()},
                bands.get(step, {}),
            )
            for index, step in enumerate(program.steps)
        ],
        sizes=[dict(size.dims) for size in program.sizes],
        feeds=[dict(size.recipes) for size in program.sizes],
        ops=dict(program.own_ops),
        distance=found.distance,
    )
