"""`autotune bench`: chooses the races, has a child run them, then records and prints the results."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from autotune.bench.child import race_model_in_child, run_in_child
from autotune.bench.holdout import write_holdouts
from autotune.bench.integers import Steps, float32_model
from autotune.bench.model_options import ONLY_MODEL, model_file, model_to_race
from autotune.bench.model_race import MODEL_PEERS, ModelJob
from autotune.bench.model_tables import print_model_race
from autotune.bench.peers import PEERS, is_installed
from autotune.bench.problem_races import Job, Task
from autotune.bench.problems import Tuned, folder_of, tuned_problems
from autotune.bench.tables import print_run
from autotune.core.bench_results import MODEL_TOLERANCE, read_bench, record_model_race, record_run
from autotune.core.machine import host
from autotune.core.manifest import KernelRecord, Manifest, read_manifest
from autotune.library import Winner
from autotune.ops import Custom, Problem
from autotune.util.errors import AutotuneError, InputError
from autotune.util.streams import say
from autotune.util.units import plural


def bench(
    library: Path,
    threads: int | None = None,
    *,
    only: str | None = None,
    model: Path | None = None,
    against: Sequence[Path] = (),
) -> None:
    """Races the library's model, then its problems, at one of its tuned thread counts, or at each.

    `only` is "model", or picks problems by a part of their label or a regular expression. It leaves
    out the measurements of untuned shapes and of costs other than a kernel's. `model` is the ONNX
    file, if it has moved, and `against` has other libraries whose models join the race.
    """
    manifest = read_manifest(library)
    read_bench(library)  # if it cannot be added to, say so before the race
    record = model_to_race(library, only, model, against)
    kernels = [] if record and only else _matching(manifest.kernels, only)
    tuned = {kernel.threads for kernel in kernels or manifest.kernels}
    counts = _thread_counts(library, sorted(tuned or (record.thread_counts if record else ())), threads)
    wrong = []
    if record:
        peers = _installed(MODEL_PEERS)
        file = model_file(record, model, needed=bool(peers))
        for count in counts:
            say(f"Racing the whole model on {plural(count, 'thread')}")
            job = ModelJob(
                library=str(library),
                threads=count,
                peers=peers,
                file=str(file),
                dims=record.dims,
                quantized=any(kernel.integer for kernel in manifest.kernels),
                against=[*map(str, against)],
            )
            race = race_model_in_child(job)
            print_model_race(race)
            record_model_race(library, race)
            if not race.we_are_correct:
                wrong.append(f"the whole model (not within {MODEL_TOLERANCE:.0e} of {file})")
    if kernels:
        wrong += _race_problems(library, manifest, kernels, counts, partial=only is not None)
    if wrong:
        raise AutotuneError(f"our output was wrong for {', '.join(dict.fromkeys(wrong))}")


def _race_problems(
    library: Path, manifest: Manifest, kernels: list[KernelRecord], counts: list[int], *, partial: bool
) -> list[str]:
    """The labels of those that we got wrong."""
    tuned, reasons = tuned_problems(library, manifest)
    for reason in reasons:
        say(reason)
    chosen = [(kernel, problem) for kernel, problem in tuned if kernel in kernels]
    if not chosen:
        return []
    peers = _installed(PEERS)
    wrong = []
    with TemporaryDirectory(prefix="autotune-bench-") as scratch:
        holdouts = {} if partial else _holdouts(manifest, tuned, Path(scratch))
        for count in counts:
            say(f"Racing {', '.join(peers)} on {plural(count, 'thread')}")
            model = float32_model({problem: k.count for k, problem in tuned if k.threads == count})
            tasks = [_task(k, problem, holdouts, model) for k, problem in chosen if k.threads == count]
            job = Job(library=str(library), threads=count, peers=peers, tasks=tasks, costs=not partial)
            run = run_in_child(job)
            print_run(run)
            record_run(library, run, partial=partial)
            wrong += [race.label for race in run.races if not race.we_are_correct]
    return wrong


def _matching(kernels: list[KernelRecord], only: str | None) -> list[KernelRecord]:
    if only is None:
        return kernels
    try:
        pattern = re.compile(only)
    except re.error:
        pattern = re.compile(re.escape(only))
    matching = [
        kernel
        for kernel in kernels
        if any(
            only in label or pattern.search(label) for label in (kernel.label, kernel.label.replace("×", "x"))
        )
    ]
    if not matching:
        also = ", and the library was not tuned from an ONNX file" * (only == ONLY_MODEL)
        raise InputError(f'--only "{only}" matches the label of no tuned problem{also}')
    return matching


def _thread_counts(library: Path, tuned: list[int], threads: int | None) -> list[int]:
    if not tuned:
        raise InputError(f"{library} has no tuned problem to race")
    if threads is not None and threads not in tuned:
        raise InputError(f"--threads {threads}: {library} was tuned for {', '.join(map(str, tuned))}")
    wanted = tuned if threads is None else [threads]
    # Our library would keep to the usable CPUs, and the peers would crowd them.
    cores = host().cores
    if wanted[0] > cores:
        raise InputError(f"{library}: a race on {wanted[0]} threads needs as many usable CPUs, not {cores}")
    if wanted[-1] > cores:
        say(f"Leaving out the thread counts above {cores}, the number of usable CPUs")
    return [count for count in wanted if count <= cores]


def _installed(peers: Collection[str]) -> list[str]:
    installed = [name for name in peers if is_installed(name)]
    if missing := [name for name in peers if name not in installed]:
        say(f"Not installed: {', '.join(missing)}. The extra `bench` has all the peers.")
    return installed


def _holdouts(manifest: Manifest, tuned: Tuned, folder: Path) -> dict[Problem, Path]:
    # A user's op runs on no shape but its own.
    winners = [Winner(p, k.threads, k.variant) for k, p in tuned if not isinstance(p, Custom)]
    if not winners:
        return {}
    say("Building the library again with winners held out")
    try:
        return write_holdouts(manifest, winners, folder)
    except AutotuneError as error:  # the race itself needs no compiler
        say(f"Leaving out the untuned shapes: {error}")
        return {}


def _task(
    kernel: KernelRecord, problem: Problem, holdouts: dict[Problem, Path], model: dict[Problem, Steps]
) -> Task:
    holdout = holdouts.get(problem)
    steps = [(twin.entry(), calls) for twin, calls in model.get(problem, {}).items()]
    return Task(kernel.problem, kernel.count, str(holdout) if holdout else None, steps, folder_of(problem))
