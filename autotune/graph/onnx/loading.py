"""Opens an ONNX file, with its external data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import inliner

from autotune.util.errors import InputError

LEAST_OPSET = 9

_NAMES = ("name", "input", "output", "op_type", "domain", "dim_param", "key")


def load_model(path: Path) -> Any:
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except (DecodeError, UnicodeDecodeError):
        raise InputError("is truncated, or no ONNX model") from None
    # A file that is cut between two fields still parses.
    if not model.graph.output or not model.opset_import:
        raise InputError("is truncated, or no ONNX model: it lacks outputs or an opset")
    _require_text(model)
    if (opset := opsets_of(model).get("", LEAST_OPSET)) < LEAST_OPSET and _needs_newer_opset(model):
        raise InputError(
            f"has opset {opset}, expected {LEAST_OPSET} or newer; onnx.version_converter upgrades it"
        )
    for tensor in _tensors(model):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            _read_external(tensor, path)
    try:
        return inliner.inline_local_functions(model) if model.functions else model
    except Exception as error:  # the inliner has no error of its own
        raise InputError(f"its local functions cannot be inlined: {error}") from None


def _require_text(message: Any) -> None:
    """Protobuf hands out bytes for a string that is not UTF-8."""
    for field, value in message.ListFields():
        if field.type == field.TYPE_MESSAGE:
            for each in [value] if isinstance(value, Message) else value:
                _require_text(each)
        elif field.type == field.TYPE_STRING and field.name in _NAMES:
            for each in [value] if isinstance(value, str | bytes) else value:
                if isinstance(each, bytes):
                    raise InputError(f"is damaged: the name {each[:60]!r} is not UTF-8")


def opsets_of(model: Any) -> dict[str, int]:
    return {
        ("" if entry.domain == "ai.onnx" else entry.domain): entry.version for entry in model.opset_import
    }


def _needs_newer_opset(model: Any) -> bool:
    """An older opset will do if each of its ops was still the same in the oldest that we read."""
    opset = opsets_of(model)[""]
    ops = {node.op_type for node in model.graph.node if onnx.defs.has(node.op_type, LEAST_OPSET, "")}
    return any(onnx.defs.get_schema(op, LEAST_OPSET, "").since_version > opset for op in ops)


def _tensors(model: Any) -> Iterator[Any]:
    yield from model.graph.initializer
    for owner in (model.graph, *model.functions):
        yield from (a.t for node in owner.node for a in node.attribute if a.HasField("t"))


def _read_external(tensor: Any, model: Path) -> None:
    fields = {entry.key: entry.value for entry in tensor.external_data}
    location = fields.get("location", "")
    about = f"the data of tensor {tensor.name!r}"
    try:
        path = (model.parent / location).resolve()
        # A download cache links both files into one other folder.
        folders = model.parent.resolve(), model.resolve().parent
        if Path(location).is_absolute() or not any(map(path.is_relative_to, folders)):
            raise InputError(f"{about} is at {location!r}, which is outside the model's folder")
        if not path.is_file():
            raise InputError(f"{about} is in {location!r}, which is missing from the model's folder")
        size, offset = path.stat().st_size, int(fields.get("offset", 0))
        length = int(fields.get("length", size - offset))
        if min(offset, length) < 0 or offset + length > size:
            raise InputError(
                f"{location!r} is truncated: {about} ends at byte {offset + length}, and it has {size}"
            )
        with path.open("rb") as file:
            file.seek(offset)
            tensor.raw_data = file.read(length)
    except InputError:  # a ValueError too
        raise
    except OSError as error:
        raise InputError(f"{about} cannot be read from {location!r}: {error.strerror}") from None
    except (ValueError, TypeError, RuntimeError) as error:  # the last is a loop of links
        raise InputError(f"{about} has a damaged location: {error}") from None
    tensor.data_location = onnx.TensorProto.DEFAULT
    del tensor.external_data[:]
