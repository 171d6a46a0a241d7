"""Imports the current contents of a library's folder, even if it was imported before.

Pickle finds a class or a function by importing its module's name, perhaps in another process. So a library
is imported as a submodule of this one, under a name that spells out its folder.
"""

import importlib
import importlib.util
import itertools
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from urllib.parse import quote, unquote_to_bytes

from autotune.library.binding import API_MODE_SUFFIX, BUILD_FILE, shared_object
from autotune.library.version1 import is_version1
from autotune.util.errors import InputError

__path__: list[str] = []  # lets this module have submodules

_loads: dict[Path, Iterator[int]] = defaultdict(itertools.count)


def load(path: str | os.PathLike[str]) -> ModuleType:
    folder = Path(path).resolve()
    if not _is_library(folder):
        raise InputError(f"{path} is no tuned library; `autotune tune` writes one")
    # Each load gets a new module name, so that modules loaded earlier from this folder keep working.
    spelled = quote(bytes(folder)).replace(".", "%2E")
    names = (f"{__name__}.{spelled}@{number}" for number in _loads[folder])
    return importlib.import_module(next(name for name in names if name not in sys.modules))


def _is_library(folder: Path) -> bool:
    return (folder / BUILD_FILE).is_file() and (folder / "__init__.py").is_file()


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        parent, _, last = name.rpartition(".")
        spelled, separator, _ = last.partition("@")
        if parent != __name__ or not separator:
            return None
        folder = Path(os.fsdecode(unquote_to_bytes(spelled)))
        if not _is_library(folder):
            raise ModuleNotFoundError(f"the tuned library that was loaded from {folder} is no longer there")
        # Later libraries see to this themselves.
        if "t" in sys.abiflags and is_version1(folder) and shared_object(folder).match(f"*{API_MODE_SUFFIX}"):
            raise ImportError(
                f"{folder} would crash a free-threaded Python; run `autotune build` with this one"
            )
        return importlib.util.spec_from_file_location(name, folder / "__init__.py")


sys.meta_path.append(_Finder())
