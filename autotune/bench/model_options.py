"""Whether a bench races a whole model, and from which file and against which libraries."""

from collections.abc import Sequence
from pathlib import Path

from autotune.core.manifest import ModelRecord, read_manifest, read_model_record
from autotune.util.errors import InputError

ONLY_MODEL = "model"


def model_to_race(
    library: Path, only: str | None, file: Path | None, against: Sequence[Path]
) -> ModelRecord | None:
    record = read_model_record(library) if only in (None, ONLY_MODEL) else None
    if record is None and (file or against):
        option = "--model" if file else "--against"
        cause = f'--only "{only}" leaves that out' if only not in (None, ONLY_MODEL) else _no_model(library)
        raise InputError(f"{option} is for the race of a whole model, and {cause}")
    for other in against:
        read_manifest(other)
        if read_model_record(other) is None:
            raise InputError(f"--against: {_no_model(other)}")
    return record


def model_file(record: ModelRecord, file: Path | None, *, needed: bool) -> Path:
    if file and not file.is_file():
        raise InputError(f"--model {file}: there is no such file")
    if not file and needed and not Path(record.source).is_file():
        raise InputError(
            f"the peers need the model's ONNX file, which is no longer at {record.source}; "
            "--model FILE names it, and --only . races the layers alone"
        )
    return file or Path(record.source)


def _no_model(library: Path) -> str:
    return f"{library} was not tuned from an ONNX file"
