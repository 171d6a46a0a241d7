"""Library folders with made-up timings, which are all that a report reads."""

import random

import msgspec

from autotune.core.bench_results import (
    ModelRace,
    ModelTiming,
    Race,
    Run,
    Start,
    Timing,
    record_model_race,
    record_run,
)
from autotune.core.manifest import (
    AssignmentRecord,
    KernelRecord,
    MachineRecord,
    Manifest,
    ModelRecord,
    PeaksRecord,
    RaceRecord,
    StepRecord,
    SweepRecord,
    TrialRecord,
    encode_record,
    encode_trials,
    read_model_record,
)

HOSTILE = '=1+1</script><img src=x onerror="document.title=\'run\'"><a href="//x">&amp;'
PEAKS = PeaksRecord(
    1e11, {"l1": 2e11, "l2": 1e11, "l3": 6e10, "memory": 2e10}, {"l1": 2**15, "l2": 2**19, "l3": 2**25}, 2e11
)


def kernel(label, seconds, default_seconds, spread=0.01, **fields):
    usual = {
        "threads": 1,
        "flops": 2_000_000,
        "bytes": 100_000,
        "source": "src/kernels/a.c",
        "description": "6×16",
        "variant": {"mr": 6},
        "default_variant": {"mr": 4},
    }
    return KernelRecord(
        problem={"op": "linear", "name": label},
        label=label,
        seconds=seconds,
        default_seconds=default_seconds,
        spread=spread,
        **usual | fields,
    )


def timed_trials(index, count):
    """`mr` decides the time, and `kc` nothing."""
    generator = random.Random(index)
    for number in range(count):
        variant = {"mr": 2 + number % 3, "kc": 64 << number // 3 % 2, "bits": generator.choice([128, 256])}
        ratio = 3 / variant["mr"] * generator.uniform(0.99, 1.01)
        yield TrialRecord(
            kernel=index,
            number=number,
            variant=variant,
            description=f"{variant['mr']}×16 {variant['bits']}b u2p kc{variant['kc']} mc16 nc8",
            tile=f"{variant['mr']}×2v",
            origin="random",
            status="ok",
            seconds=ratio,
            ratio=ratio,
        )


def write_folder(folder, kernels, trials=(), sweeps=(), cpu="A CPU"):
    peaks = {1: PEAKS, 2: msgspec.structs.replace(PEAKS, flops=2e11, integer_ops=4e11)}
    machine = MachineRecord(cpu=cpu, isa="avx2", caches={}, cores=2, compiler="cc", peaks=peaks)
    (folder / "src/kernels").mkdir(parents=True)
    (folder / "src/kernels/a.c").write_text(f"void tile(void) {{}}\n/* {HOSTILE} */\n")
    manifest = Manifest(name="made_up", machine=machine, kernels=kernels, sweeps=list(sweeps))
    (folder / "manifest.json").write_bytes(encode_record(manifest))
    (folder / "trials.jsonl").write_bytes(encode_trials(trials))
    return folder


def write_example(folder):
    """A win, a gain within the noise, a loss to a peer under a hostile name, and a problem without a time."""
    kernels = [
        kernel("wins 8×8", 1e-3, 2e-3, count=3, roofline_seconds=5e-4),
        kernel("noisy", 2e-3, 2.1e-3, spread=0.2, flops=0),
        kernel(HOSTILE, 5e-3, 5e-3, description=HOSTILE, integer=True, failed_trials=1),
        kernel("unmeasured", None, None, spread=None),
    ]
    failure = TrialRecord(
        kernel=2, number=12, variant={HOSTILE: 1}, origin="tpe", status="compile", detail=HOSTILE
    )
    hostile = [msgspec.structs.replace(t, tile=HOSTILE, description=HOSTILE) for t in timed_trials(2, 12)]
    sweep = SweepRecord(
        title=HOSTILE, threads=1, axes={"m": ["1", "8"], "op": ["a", HOSTILE]}, kernels=[0, 1, 2, 3]
    )
    write_folder(folder, kernels, [*timed_trials(0, 24), *hostile, failure], [sweep], cpu=HOSTILE)

    def timing(seconds, exact=None):
        return Timing(form="", seconds=seconds, spread=0.01, correct=True, exact=exact)

    races = [
        Race(problem=k.problem, label=k.label, groups=[], ours=timing(k.seconds), peers=peers)
        for k, peers in (
            (kernels[0], {"NumPy": timing(3e-3), "PyTorch": timing(1.5e-3)}),
            (kernels[2], {"PyTorch": timing(2.5e-3, exact=False)}),
        )
    ]
    record_run(folder, Run(threads=1, cpu=HOSTILE, versions={"NumPy": "2", "PyTorch": "2"}, races=races))
    return folder


def write_search(folder, **fields):
    """Trial 1 is the default, trial 2 has the best score, and trial 3 wins."""
    trials = [
        TrialRecord(
            kernel=0,
            number=number,
            variant={"mr": mr, "nv": nv, "bits": 256},
            description=f"{mr}×{8 * nv} 256b u2",
            tile=f"{mr}×{nv}v",
            origin="neighbour" if number else "default",
            status="ok",
            ratio=ratio,
        )
        for number, (mr, nv, ratio) in enumerate([(6, 2, 1.0), (5, 2, 0.7), (4, 3, 0.8)])
    ]
    usual = {"seconds": 1.6e-3, "default_seconds": 2e-3, "default_variant": trials[0].variant, "trials": 3}
    winner = trials[fields.pop("winner", 3) - 1]
    usual |= {"variant": winner.variant, "description": winner.description}
    return write_folder(folder, [kernel("linear 8×768×768", **usual | fields)], trials)


def write_two_counts(folder, timed=True, prefix="linear"):
    """Tuning gains 1.2× and a second thread 1.6×. Only one thread is benched, at 3× the peer."""
    problems = [(f"{prefix} 1×768×768", 2e-3, 4e6), (f"{prefix} 8×768×768", 4e-3, 1e6), ("exp 64", 1e-3, 0)]
    kernels = [
        kernel(label, time, time and 1.2 * time, threads=threads, flops=int(flops))
        for threads, speed in ((1, 1), (2, 1.6))
        for label, seconds, flops in problems
        for time in [seconds / speed if timed else None]
    ]
    axes = {"op": [prefix], "m": ["1", "8"]}
    sweeps = [
        SweepRecord(title="", threads=threads, axes=axes, kernels=indices)
        for threads, indices in ((1, [0, 1]), (2, [3, 4]))
    ]
    write_folder(folder, kernels, sweeps=sweeps)
    return add_bench(folder, kernels[:3], gain=3) if timed else folder


def add_bench(folder, kernels, gain, spread=0.01):
    """On one thread, where each kernel takes the time that it has in the manifest."""

    def timing(seconds):
        return Timing(form="", seconds=seconds, spread=spread, correct=True)

    races = [
        Race(problem=k.problem, label=k.label, groups=[], ours=timing(k.seconds), peers=peers)
        for k in kernels
        for peers in [{"PyTorch": timing(gain * k.seconds)}]
    ]
    record_run(folder, Run(threads=1, cpu="A CPU", versions={"PyTorch": "2"}, races=races))
    return folder


def write_large(folder, problems):
    kernels = [
        kernel(f"linear {index}×768×768", 1e-4 * (1 + index), 2e-4 * (1 + index)) for index in range(problems)
    ]
    axes = {"op": list("abcde"), "m": ["1", "2"]}
    sweeps = [
        SweepRecord(title="", threads=1, axes=axes, kernels=[*range(i, i + 10)])
        for i in range(0, problems, 10)
    ]
    return write_folder(
        folder, kernels, [t for index in range(problems) for t in timed_trials(index, 50)], sweeps
    )


def add_model(folder, timed=True, slowed=(1, 1, 1)):
    """Three steps, which take 10 ms on one thread and 6 ms on two unless they are slowed."""
    usual = [
        ("stem", "conv2d 8×8", "int8", 3e-3, 2e-3),
        (HOSTILE, "relu 64", "float32", 6e-3, 3e-3),
        ("head", "linear 1×10", "int8", 1e-3, 1e-3),
    ]
    steps = [
        StepRecord(name, label, precision, {1: one * factor, 2: two * factor} if timed else {})
        for (name, label, precision, one, two), factor in zip(usual, slowed, strict=True)
    ]
    notes = [f"A note on {HOSTILE}"]
    model = ModelRecord(
        source="m.onnx", dims={HOSTILE: 1}, arena_bytes=4096, weight_bytes=1 << 22, notes=notes, steps=steps
    )
    (folder / "model").mkdir()
    (folder / "model/model.json").write_bytes(encode_record(model))
    return folder


def change_model(folder, **fields):
    model = msgspec.structs.replace(read_model_record(folder), **fields)
    (folder / "model/model.json").write_bytes(encode_record(model))
    return folder


def add_precision_search(folder, **fields):
    """A model whose head is in int16, and whose first two steps are fused on one thread."""
    stem, relu, head = read_model_record(add_model(folder)).steps
    steps = [msgspec.structs.replace(step, band_rows={1: 8}) for step in (stem, relu)]
    steps.append(msgspec.structs.replace(head, label="linear 1×10 int16", precision="int16"))
    assignments = [
        AssignmentRecord(time=1.0, error=0.0, layers={"float32": 3}),
        AssignmentRecord(time=0.8, error=2e-5, layers={"int16": 3}),
        AssignmentRecord(time=0.9, error=3e-4, layers={"float32": 2, HOSTILE: 1}),
        AssignmentRecord(time=0.5, error=8e-4, layers={"float32": 0, "int16": 1, "int8": 2}, is_chosen=True),
        AssignmentRecord(time=0.4, error=2e-2, layers={"static int8": 3}),
        AssignmentRecord(time=0.25, error=1e30, layers={"int4": 3}),
    ]
    races = [
        RaceRecord(
            threads=threads,
            dims={"batch": 1, HOSTILE: size},
            **dict(zip(("default", "with_precision", "with_tiles", "with_fusion"), times, strict=True)),
        )
        for threads, size, times in ((1, 1, (30e-3, 15e-3, 12e-3, 10e-3)), (2, 4, (12e-3, 6e-3, 6e-3, 6e-3)))
    ]
    usual = {"tolerance": 1e-3, "error": 9.1e-4, "mean_error": 5e-4, "held_out_samples": 16}
    usual |= {"steps": steps, "assignments": assignments, "races": races}
    return change_model(folder, **usual | fields)


def add_model_race(folder, error=1e-6, quantized=False, spread=0.01):
    """On one thread, at 1.5 times the speed of the fastest peer."""

    def timing(seconds):
        return ModelTiming(seconds=seconds, spread=spread, error=error)

    start = Start(seconds=0.1, numpy_seconds=0.08, peak_bytes=40 << 20)
    race = ModelRace(
        threads=1,
        cpu="A CPU",
        versions={"ONNX Runtime": "1"},
        quantized=quantized,
        ours=timing(8e-3),
        peers={"ONNX Runtime": timing(12e-3), "ONNX Runtime exact": timing(16e-3)},
        libraries={HOSTILE: timing(4e-3)},
        failures={"OpenVINO": HOSTILE},
        start=start,
        peer_starts={"ONNX Runtime": start},
    )
    record_model_race(folder, race)
    return folder
