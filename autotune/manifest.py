"""What a library's folder records of its tuning. A report needs nothing else, not even the ops."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec

from autotune.errors import InputError

FORMAT = 1
MANIFEST_FILE = "manifest.json"
TRIALS_FILE = "trials.jsonl"

Parameters = dict[str, bool | int | float | str]

# Why a variant was tried.
Origin = Literal["default", "similar", "favourite", "neighbour", "tpe", "random"]


class PeaksRecord(msgspec.Struct, frozen=True):
    flops: float  # float32 operations a second
    bandwidth: dict[str, float]  # bytes a second with the data in "l1", "l2", "l3" and "memory"
    capacity: dict[str, int]  # bytes that "l1", "l2" and "l3" hold


class MachineRecord(msgspec.Struct, frozen=True, kw_only=True):
    cpu: str
    isa: str
    caches: dict[str, int]  # bytes in "l1", "l2" and "l3"
    cores: int
    compiler: str
    peaks: dict[int, PeaksRecord] = {}  # by thread count, where measured


class KernelRecord(msgspec.Struct, frozen=True, kw_only=True):
    """One problem at one thread count. A figure that was not measured is None."""

    problem: dict[str, Any]  # a workload entry
    threads: int
    count: int = 1
    label: str  # of the problem
    variant: Parameters
    description: str  # of the variant
    default_variant: Parameters = {}
    seconds: float | None = None
    default_seconds: float | None = None  # from the same rounds as `seconds`
    spread: float | None = None  # the interquartile range of those rounds, as a share of `seconds`
    roofline_seconds: float | None = None  # the least that the machine's peaks allow
    flops: int  # 0 where speed is better told in bytes
    bytes: int
    trials: int = 0
    failed_trials: int = 0
    search_seconds: float = 0.0  # over all runs


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    machine: MachineRecord
    kernels: list[KernelRecord]

    @property
    def thread_counts(self) -> list[int]:
        return sorted({kernel.threads for kernel in self.kernels})


class TrialRecord(msgspec.Struct, frozen=True, kw_only=True):
    """A line of trials.jsonl."""

    kernel: int  # an index into the manifest's kernels
    number: int
    variant: Parameters
    origin: Origin
    status: Literal["ok", "compile", "crash", "timeout", "wrong"]
    seconds: float | None = None  # as the clock read, on a machine whose speed may drift
    ratio: float | None = None  # to the default's time, from interleaved rounds
    detail: str = ""  # of a failure


class _Header(msgspec.Struct):
    format: int


def encode_manifest(manifest: Manifest) -> bytes:
    return msgspec.json.format(msgspec.json.encode(manifest), indent=2) + b"\n"


def encode_trials(trials: Iterable[TrialRecord]) -> bytes:
    return msgspec.json.Encoder().encode_lines(trials)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    try:
        text = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{folder} is not a tuned library: it has no {MANIFEST_FILE}; `autotune tune` writes one"
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    try:
        found = msgspec.json.decode(text, type=_Header).format
        if found > FORMAT:
            raise InputError(f"{path} has format {found}, and this autotune reads up to {FORMAT}; upgrade it")
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged ({error}); `autotune tune` writes it again") from None
