"""From a workload to a library: problems, search, winners, files."""

import itertools
import logging
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from optuna.samplers import BaseSampler

from autotune.codegen import Compiler
from autotune.core import options
from autotune.core.machine import Isa, Target, host
from autotune.core.manifest import MANIFEST_FILE, MODEL_FILE, TRIALS_FILE, encode_record, encode_trials
from autotune.core.problem import Problem
from autotune.graph import Program, is_model, read_model
from autotune.graph.samples import Source
from autotune.library import Winner, reserved, write_library
from autotune.library.model import model_files
from autotune.library.model_workload import weights_in, workload_of
from autotune.measure import ProcessRunner
from autotune.model_search import Metric, ModelSearch, OutOfToleranceError, Probes, Tolerance
from autotune.report import write_report
from autotune.search import (
    SamplerError,
    Setup,
    StoreError,
    Study,
    Tuner,
    Watcher,
    check_sampler,
    choose_variants,
    manifest_of,
    open_store,
    recover_winners,
    trials_of,
    verifier,
)
from autotune.search.records import Result
from autotune.search.store import Store
from autotune.search.study import Choice
from autotune.util import interrupts
from autotune.util.errors import AutotuneError, InputError
from autotune.workload import Workload, check_name, read_workload
from autotune.workload.names import importable_name, installable_name, name_from_stem
from autotune.workload.sweeps import Sweep

_log = logging.getLogger(__name__)

STORE_FOLDER = ".studies"

_OWN_OPS_SHARE = 0.1  # of a model's budget
_FALLBACK_SHARE = 0.2  # of its kernels' budget, on top, for those of a more exact assignment

_Result = TypeVar("_Result")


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
    sampler: str | BaseSampler = "auto",
    storage: str | None = None,
    retune: bool = False,
    dims: Mapping[str, int | Iterable[int]] | None = None,
    samples: Source | None = None,
    tolerance: float | None = None,
    metric: Metric | None = None,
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
    check_sampler(sampler)
    Tolerance.check_options(tolerance, metric, has_samples=samples is not None)
    work, program = _read(
        os.fspath(workload), options.dimensions(dims or {}), samples, options.own_ops(ops or {}), watcher
    )
    limit = Tolerance(tolerance, metric, program) if program and tolerance is not None else None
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
    folder = Path(out, name)

    with reserved(folder), open_store(Path(out, STORE_FOLDER), storage) as store:
        job = _Job(folder, store, compiler, target_isa, counts, setup, seed, sampler, retune, watcher)
        if program:
            job.tune_model(program, limit, seconds)
        else:
            job.write(job.studies(work, seconds), work.sweeps)
    if isinstance(job.stopped_by, AutotuneError):
        raise type(job.stopped_by)(f"{job.stopped_by}; {folder} holds the best so far") from job.stopped_by
    if job.stopped_by or interrupts.requested():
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


@dataclass
class _Job:
    folder: Path
    store: Store
    compiler: Compiler
    isa: Isa
    thread_counts: Sequence[int]
    setup: Setup
    seed: int
    sampler: str | BaseSampler
    retune: bool
    watcher: Watcher
    stopped_by: KeyboardInterrupt | StoreError | SamplerError | None = None  # the library is still written
    _studies: dict[tuple[Problem, int], Study] = field(default_factory=dict)

    def tune_model(self, floats: Program, tolerance: Tolerance | None, seconds: float) -> None:
        own_ops = self._own_ops(floats, _OWN_OPS_SHARE * seconds) if seconds or tolerance else []
        probes = Probes(self.folder.parent, self.compiler, self.isa, self.thread_counts, own_ops)
        with ModelSearch(
            floats, tolerance, probes, self.store, seconds, self.retune, self.watcher.doing
        ) as search:
            self._search(lambda: search.choose_precision(self.seed))
            seconds = search.kernel_budget
            while True:  # until a choice of precisions has passed the race and the check
                program = search.program()
                studies = self.studies(workload_of(program), seconds, program.layers())
                seconds = min(seconds / 2, _FALLBACK_SHARE * search.kernel_budget)
                search.take_winners(_winners(studies))
                if self._search(search.race) is False:
                    continue
                for study in studies if search.ships_defaults else ():
                    if study.problem.is_proven:  # The default of a user's kernel may be wrong.
                        study.shipped = _default_of(study)
                with suppress(OutOfToleranceError):
                    return self.write(studies, search=search)

    def _own_ops(self, program: Program, seconds: float) -> list[Winner]:
        """Right variants of the user's kernels, without which the model cannot run to be measured."""
        counts = {problem: count for problem, count in program.counts().items() if not problem.is_proven}
        return _winners(self.studies(Workload(self.folder.name, counts), seconds)) if counts else []

    def studies(self, work: Workload, seconds: float, layers: Mapping[Problem, Hashable] = {}) -> list[Study]:
        """After a search of that many seconds, each with the variant that it ships."""
        studies = []
        for (problem, count), threads in itertools.product(work.counts.items(), self.thread_counts):
            if (problem, threads) not in self._studies:
                target = Target(self.isa, host().caches, threads)
                self._studies[problem, threads] = Study(
                    self.store, problem, target, self.setup, retune=self.retune
                )
            studies.append(study := self._studies[problem, threads])
            study.count, study.layer, study.shipped = count, layers.get(problem), None
        recover_winners(self.folder, self.store, studies)
        self._search(lambda: self._tune_kernels(studies, seconds))
        if self.stopped_by and self.retune:  # A problem that it has not reached keeps its old study.
            studies = [study.before_retune() if study.is_unexplored() else study for study in studies]
        with verifier(self.compiler, self.isa) as verify:
            choose_variants(studies, verify)
        return studies

    def write(
        self, studies: Sequence[Study], sweeps: Sequence[Sweep] = (), search: ModelSearch | None = None
    ) -> None:
        self.watcher.doing(f"Writing {self.folder}" + " from the best so far" * bool(self.stopped_by))
        manifest = manifest_of(self.folder.name, studies, host(), self.isa, self.compiler.version, sweeps)
        program = search.program() if search else None

        def finish(new: Path) -> None:
            if search and program:
                (new / MODEL_FILE).write_bytes(encode_record(search.record(new, program)))
            write_report(new)

        write_library(
            self.folder,
            name=self.folder.name,
            compiler=self.compiler,
            isa=self.isa,
            caches=host().caches,
            thread_counts=self.thread_counts,
            winners=_winners(studies),
            records={MANIFEST_FILE: encode_record(manifest), TRIALS_FILE: encode_trials(trials_of(studies))},
            problems=program.untuned_problems() if program else (),
            model=model_files(program) if program else None,
            finish=finish,
        )

    def _search(self, work: Callable[[], _Result]) -> _Result | None:
        """Does a part of the search, unless that has been stopped."""
        try:
            with interrupts.searching():
                interrupts.checkpoint()
                return None if self.stopped_by else work()
        except (KeyboardInterrupt, StoreError, SamplerError) as error:
            if interrupts.insisted():
                raise
            self.stopped_by = self.stopped_by or error
        except OSError as error:
            raise AutotuneError(
                f"the search cannot go on: {error}; the trials stored so far are kept"
            ) from None
        return None

    def _tune_kernels(self, studies: Sequence[Study], seconds: float) -> None:
        if all(study.is_finished(seconds) for study in studies):
            if seconds:
                self.watcher.doing("Nothing to measure: a larger --budget goes on, and --retune starts again")
            return
        self.watcher.doing("Compiling the library's core and measuring the machine's peaks")
        with ProcessRunner(self.compiler, self.isa, weights_in=self.setup.weights_in) as runner:
            Tuner(studies, runner, seed=self.seed, sampler=self.sampler, watcher=self.watcher).run(seconds)


def _winners(studies: Sequence[Study]) -> list[Winner]:
    return [Winner(study.problem, study.threads, study.choice().variant) for study in studies]


def _default_of(study: Study) -> Choice:
    best, default = study.best(), dict(study.space.default)
    seconds = best and best.default_seconds
    return Choice(default, Result(default, seconds, seconds) if seconds else None)
