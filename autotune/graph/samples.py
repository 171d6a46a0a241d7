"""Reads `--samples`: inputs such as the model will get."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from autotune.graph.ports import Declared
from autotune.ops import Array
from autotune.util.errors import InputError

Source = str | os.PathLike[str] | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Sample:
    name: str  # for messages
    arrays: Mapping[str, Array]
    dims: Mapping[str, int]


def read_samples(source: Source, inputs: Sequence[Declared]) -> list[Sample]:
    if isinstance(source, str | os.PathLike):
        feeds = _from_files(Path(source), inputs)
    else:
        given = [source] if isinstance(source, Mapping) else source
        feeds = ((f"sample {number}", feed) for number, feed in enumerate(given))
    samples = [_checked(name, feed, inputs) for name, feed in feeds]
    if not samples:
        raise InputError("--samples holds no sample; a folder needs .npz files")
    return samples


def _from_files(path: Path, inputs: Sequence[Declared]) -> Iterator[tuple[str, Any]]:
    for file in sorted(x for x in path.iterdir() if x.suffix.lower() == ".npz") if path.is_dir() else [path]:
        try:
            content = np.load(file)
            if not isinstance(content, np.ndarray):
                with content:
                    yield str(file), dict(content)
                continue
        except OSError as error:
            raise InputError(f"the samples in {file} cannot be read: {error.strerror or error}") from None
        except (
            ValueError,
            EOFError,
            zipfile.BadZipFile,
            zlib.error,
            NotImplementedError,
            RuntimeError,
            SyntaxError,
        ):
            raise InputError(f"{file} is damaged, or no .npz or .npy file of numbers") from None
        if len(inputs) != 1 or not content.ndim:
            raise InputError(f"{file}: an .npy file needs a model with one input, and a sample in each row")
        # A row may lack the batch axis.
        rows = content[:, None] if content.ndim == len(inputs[0].dims) else content
        yield from ((f"row {number} of {file}", {inputs[0].name: row}) for number, row in enumerate(rows))


def _checked(name: str, feed: Any, inputs: Sequence[Declared]) -> Sample:
    if not isinstance(feed, Mapping):
        raise InputError(f"{name} is a {type(feed).__name__}, expected a dict of arrays by input name")
    arrays, dims = {}, dict[str, int]()
    for x in inputs:
        if x.name not in feed:
            raise InputError(
                f"{name} lacks the input {x.name!r}; it has {', '.join(map(repr, feed)) or 'none'}"
            )
        array, dtype = np.asarray(feed[x.name]), np.dtype("float32" if x.dtype == "bfloat16" else x.dtype)
        arrays[x.name] = array.astype(dtype, order="C", copy=False) if array.dtype.kind in "biuf" else array
        is_kept = array.dtype.kind == dtype.kind == "f" or np.array_equal(array, arrays[x.name])
        if arrays[x.name].dtype != dtype or not is_kept:
            raise InputError(f"in {name}, {x.name!r} is {array.dtype}, expected {dtype}")
        expected = [
            dims.setdefault(want, size) if isinstance(want, str) else want
            for want, size in zip(x.dims, array.shape, strict=False)
        ]
        if array.ndim != len(x.dims) or expected != list(array.shape):
            wanted = ", ".join(f"{size} = {dims[size]}" if size in dims else str(size) for size in x.dims)
            raise InputError(f"in {name}, {x.name!r} has the shape {list(array.shape)}, expected [{wanted}]")
    return Sample(name, arrays, dims)
