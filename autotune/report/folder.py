"""Reads what a library's folder records. Any file but the manifest may be damaged or missing."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import msgspec

from autotune.core.bench_results import Bench, read_bench
from autotune.core.manifest import (
    TRIALS_FILE,
    KernelRecord,
    Manifest,
    ModelRecord,
    TrialRecord,
    read_manifest,
    read_model_record,
)
from autotune.util.errors import InputError


@dataclass(frozen=True)
class Folder:
    path: Path
    manifest: Manifest
    trials: dict[int, list[TrialRecord]]  # by the index of their kernel
    bench: Bench
    model: ModelRecord | None
    notes: list[str]  # what could not be read

    def source(self, kernel: KernelRecord) -> str | None:
        """The winner's C. A manifest cannot make the report quote a file from outside the folder."""
        try:
            path = (self.path / kernel.source).resolve()
            inside = path.is_relative_to(self.path.resolve()) and path.suffix == ".c" and path.is_file()
            return path.read_text(encoding="utf-8", errors="replace") if inside else None
        except (OSError, ValueError):
            return None


def read_folder(path: Path) -> Folder:
    manifest = read_manifest(path)
    notes: list[str] = []
    try:
        bench = read_bench(path)
    except InputError as error:
        bench = Bench()
        notes.append(f"The peers are left out: {error}.")
    try:
        model = read_model_record(path)
    except InputError as error:
        model = None
        notes.append(f"The model's steps are left out: {error}.")
    return Folder(path, manifest, _read_trials(path / TRIALS_FILE, notes), bench, model, notes)


def _read_trials(path: Path, notes: list[str]) -> dict[int, list[TrialRecord]]:
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        notes.append(f"The trials are left out: {path.name} cannot be read ({error.strerror}).")
        return {}
    decoder, damaged = msgspec.json.Decoder(TrialRecord), 0
    trials = defaultdict(list)
    for line in filter(bytes.strip, lines):
        try:
            trial = decoder.decode(line)
            trials[trial.kernel].append(trial)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            damaged += 1
    if damaged:
        notes.append(f"{path.name} is damaged: {damaged:,} of its {len(lines):,} lines are left out.")
    return dict(trials)
