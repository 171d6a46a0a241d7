"""From a workload to a library: problems, search, winners, files."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from autotune.codegen import Compiler
from autotune.core import options
from autotune.core.machine import Isa, Target, host
from autotune.core.manifest import MANIFEST_FILE, TRIALS_FILE, encode_record, encode_trials
from autotune.graph import Program, is_model, read_model
from autotune.graph.samples import Source
from autotune.library import Winner, reserved, write_library
from autotune.library.model import model_files
from autotune.library.model_record import record_model
from autotune.library.model_workload import weights_in, workload_of
from autotune.measure import ProcessRunner
from autotune.report import write_report
from autotune.search import (
    Setup,
    StoreError,
    Study,
    Tuner,
    Watcher,
    choose_variants,
    manifest_of,
    open_store,
    recover_winners,
    trials_of,
    verifier,
)
from autotune.util import interrupts
from autotune.util.errors import AutotuneError, InputError
from autotune.workload import Workload, check_name, read_workload
from autotune.workload.names import importable_name, installable_name, name_from_stem

_log = logging.getLogger(__name__)

STORE_FOLDER = ".studies"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended the search, and a library was written from the best so far."""

    def __init__(self, library: Path) -> None:
        super().__init__(f"{library} holds the best so far")
        self.library = library


@interrupts.deferred()
def tune(
    workload: str | os.PathLike[str] = "default",
    *,
    out: str | os.PathLike[str] = "generated",
    name: str | None = None,
    budget: float | str = "3m",
    threads: int | str | Iterable[int] | None = None,
    isa: str | None = None,
    cc: str | None = None,
    seed: int = 0,
    storage: str | None = None,
    retune: bool = False,
    dims: Mapping[str, int | Iterable[int]] | None = None,
    samples: Source | None = None,
    ops: Mapping[str, str] | None = None,
    watcher: Watcher | None = None,
) -> Path:
    """Tunes a workload file, an ONNX file or a preset, and returns the library's path.

    The arguments are the options of `autotune tune`. Bad input raises InputError before any tuning.
    Ctrl-C ends the search, and raises Interrupted once the library is written.
    """
    watcher = watcher or Watcher()
    machine = host()
    seconds = options.budget_seconds(budget)
    counts = options.thread_counts(threads, machine, measuring=seconds > 0)
    target_isa = options.chosen_isa(isa, machine, measuring=seconds > 0)
    work, program = _read(
        os.fspath(workload), options.dimensions(dims or {}), samples, options.own_ops(ops or {}), watcher
    )
    if seconds:
        work.require_memory()
    name = _default_name(work, out) if name is None else name
    check_name(name)
    compiler = Compiler.find(cc)
    if isa is None:
        target_isa = _default_isa(compiler)
    compiler.require_target(target_isa, must_run=seconds > 0)
    if installable_name(name) != name:
        _log.warning("warning: `import %s` may find another module of that name; --name gives another", name)
    setup = Setup.of(machine, compiler, weights_in(program, machine.caches) if program else "l2")
    targets = [Target(target_isa, machine.caches, count) for count in counts]
    folder, layers = Path(out, name), program.layers() if program else {}

    with reserved(folder):
        with open_store(Path(out, STORE_FOLDER), storage) as store:
            studies = [
                Study(store, problem, target, setup, count=count, layer=layers.get(problem), retune=retune)
                for problem, count in work.counts.items()
                for target in targets
            ]
            recover_winners(folder, store, studies)
            stopped_by = _search(studies, seconds, compiler, setup, seed, watcher)
            if stopped_by and retune:  # A problem that it has not reached keeps its old study.
                studies = [study.before_retune() if study.is_unexplored() else study for study in studies]
            with verifier(compiler, target_isa) as verify:
                choose_variants(studies, verify)
        watcher.doing(f"Writing {folder}" + " from the best so far" * bool(stopped_by))
        _write(folder, studies, work, program, compiler, target_isa, counts, watcher)
    if isinstance(stopped_by, StoreError):
        raise StoreError(f"{stopped_by}; {folder} holds the best so far")
    if stopped_by or interrupts.requested():
        raise Interrupted(folder)
    return folder


def library_name(source: str, out: str = "generated") -> str:
    work = Workload(name_from_stem(Path(source).stem), {}) if is_model(source) else read_workload(source)
    return _default_name(work, out)


def _default_name(work: Workload, out: str | os.PathLike[str]) -> str:
    """A library that exists keeps its name, since programs may load it by its path or link it."""
    is_settled = work.is_named or Path(out, work.name, MANIFEST_FILE).exists()
    return work.name if is_settled else importable_name(work.name)


def _default_isa(compiler: Compiler) -> Isa:
    isas = host().isas
    compiler.require_target(best := compiler.best_of(isas))
    if best != isas[-1]:
        _log.warning(
            "note: using %s; this CPU also has %s, but that needs %s",
            best.name,
            isas[-1].name,
            isas[-1].compilers,
        )
    return best


def _read(
    source: str,
    dims: Mapping[str, list[int]],
    samples: Source | None,
    ops: Mapping[str, str],
    watcher: Watcher,
) -> tuple[Workload, Program | None]:
    if not is_model(source):
        for flag in ["--dim"] * bool(dims) + ["--samples"] * (samples is not None) + ["--op"] * bool(ops):
            raise InputError(f"{flag} is for an ONNX file, and {source} is none")
        return read_workload(source), None
    program = read_model(source, dims, samples, ops)
    program.require_runnable()
    for note in program.notes:
        watcher.doing(note)
    return workload_of(program), program


def _search(
    studies: Sequence[Study], seconds: float, compiler: Compiler, setup: Setup, seed: int, watcher: Watcher
) -> KeyboardInterrupt | StoreError | None:
    """Returns what ended the search early, if a library can still be written after it."""
    if interrupts.requested():
        return KeyboardInterrupt()
    if all(study.is_finished(seconds) for study in studies):
        if seconds:
            watcher.doing("Nothing to measure: a larger --budget goes on, and --retune starts again")
        return None
    watcher.doing("Compiling the library's core and measuring the machine's peaks")
    try:
        with (
            interrupts.searching(),
            ProcessRunner(compiler, studies[0].target.isa, weights_in=setup.weights_in) as runner,
        ):
            Tuner(studies, runner, seed=seed, watcher=watcher).run(seconds)
    except (KeyboardInterrupt, StoreError) as error:
        if interrupts.insisted():
            raise
        return error
    except OSError as error:
        raise AutotuneError(f"the search cannot go on: {error}; the trials stored so far are kept") from None
    return None


def _write(
    folder: Path,
    studies: Sequence[Study],
    work: Workload,
    program: Program | None,
    compiler: Compiler,
    isa: Isa,
    counts: Sequence[int],
    watcher: Watcher,
) -> None:
    manifest = manifest_of(folder.name, studies, host(), isa, compiler.version, work.sweeps)

    def finish(new: Path) -> None:
        if program:
            record_model(new, program, compiler, isa, counts, watcher.doing)
        write_report(new)

    write_library(
        folder,
        name=folder.name,
        compiler=compiler,
        isa=isa,
        caches=host().caches,
        thread_counts=counts,
        winners=[Winner(study.problem, study.threads, study.choice().variant) for study in studies],
        records={MANIFEST_FILE: encode_record(manifest), TRIALS_FILE: encode_trials(trials_of(studies))},
        problems=program.untuned_problems() if program else (),
        model=model_files(program) if program else None,
        finish=finish,
    )
