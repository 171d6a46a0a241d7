"""From a workload to a library: problems, search, winners, files."""

import os
from collections.abc import Iterable
from pathlib import Path

from autotune import options
from autotune.codegen import Compiler, fingerprint
from autotune.library import Winner, check_destination, write_library
from autotune.machine import Target, host
from autotune.manifest import MANIFEST_FILE, TRIALS_FILE, encode_manifest, encode_trials
from autotune.measure import ProcessRig
from autotune.report import write_report
from autotune.search import Study, Tuner, Watcher, manifest_of, open_store, trials_of
from autotune.workload import check_name, read_workload

STORE_FOLDER = ".studies"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended the search, and a library was written from the best so far."""

    def __init__(self, library: Path) -> None:
        super().__init__(f"{library} holds the best so far")
        self.library = library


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
    watcher: Watcher | None = None,
) -> Path:
    """Tunes a workload file or a preset, and returns the path of the library that it wrote.

    The arguments are the options of `autotune tune`. Bad input raises InputError before any tuning.
    """
    watcher = watcher or Watcher()
    machine = host()
    seconds = options.budget_seconds(budget)
    counts = options.thread_counts(threads, machine, measuring=seconds > 0)
    target_isa = options.chosen_isa(isa, machine, measuring=seconds > 0)
    work = read_workload(os.fspath(workload))
    name = work.name if name is None else name
    check_name(name)
    compiler = Compiler.find(cc)
    folder = Path(out, name)
    check_destination(folder)

    interrupted = False
    setup = (machine.cpu, compiler.version, fingerprint(target_isa))
    targets = [Target(target_isa, machine.caches, count) for count in counts]
    with open_store(Path(out, STORE_FOLDER), storage) as store:
        studies = [
            Study(store, problem, target, count=count, setup=setup, retune=retune)
            for problem, count in work.counts.items()
            for target in targets
        ]
        try:
            if not all(study.is_finished(seconds) for study in studies):
                watcher.doing("Compiling the library's core and measuring the machine's peaks")
                with ProcessRig(compiler, target_isa) as rig:
                    Tuner(studies, rig, seed=seed, watcher=watcher).run(seconds)
            elif seconds:
                watcher.doing("Nothing to measure: a larger --budget goes on, and --retune starts again")
        except KeyboardInterrupt:
            interrupted = True

    watcher.doing(f"Writing {folder}" + " from the best so far" * interrupted)
    manifest = manifest_of(name, studies, machine, target_isa, compiler.version, work.sweeps)
    write_library(
        folder,
        name=name,
        compiler=compiler,
        isa=target_isa,
        caches=machine.caches,
        thread_counts=counts,
        winners=[Winner(study.problem, study.threads, study.winner()) for study in studies],
        records={MANIFEST_FILE: encode_manifest(manifest), TRIALS_FILE: encode_trials(trials_of(studies))},
        finish=write_report,
    )
    if interrupted:
        raise Interrupted(folder)
    return folder
