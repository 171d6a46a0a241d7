"""Runs a user's Python file as it is now, whatever this process imported before."""

import importlib
import itertools
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import NamespaceLoader
from pathlib import Path
from types import ModuleType

from autotune.codegen.blame import blame, shown
from autotune.util.errors import InputError

_NEVER_AGAIN = ("autotune", "numpy")  # their classes must stay the ones that we know


@dataclass(frozen=True)
class Loaded:
    module: ModuleType
    texts: Mapping[Path, bytes]  # of the file, and of the modules beside it that it imports


_numbers = itertools.count()
_loaded: dict[Path, Loaded] = {}
_running: set[Path] = set()


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be read: {error.strerror}") from None


def load(path: Path, text: bytes) -> Loaded:
    """Runs it again only if it has changed, or a module beside it has."""
    known = _loaded.get(path)
    if not known or any(
        old != (text if file == path else file.is_file() and read(file)) for file, old in known.texts.items()
    ):
        _loaded[path] = _run(path, text)
    return _loaded[path]


def _run(path: Path, text: bytes) -> Loaded:
    if path in _running:
        raise InputError(f'{shown(path)} tunes when it is imported; do that under if __name__ == "__main__"')
    module = ModuleType(f"_autotune_op_{next(_numbers)}")
    module.__file__ = str(path)
    _running.add(path)
    with _own_imports(path.parent):
        sys.modules[module.__name__] = module  # dataclasses and type hints look it up
        try:
            exec(compile(text, path, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(blame(error, [path, *_files(path.parent)], shown(path))) from None
        finally:
            _running.remove(path)
        neighbours = _files(path.parent)
    return Loaded(module, {**{file: read(file) for file in neighbours}, path: text})


@contextmanager
def _own_imports(folder: Path) -> Iterator[None]:
    """The folder's modules are imported afresh, and forgotten afterwards."""
    earlier = {name: sys.modules.pop(name) for name in _neighbours(folder)}
    wrote_no_bytecode = sys.dont_write_bytecode
    # Bytecode is taken for current if its source has the same size and was written in the same second.
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for name in _neighbours(folder):
            del sys.modules[name]
        sys.modules.update(earlier)
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = wrote_no_bytecode


def _neighbours(folder: Path) -> dict[str, Path]:
    """The imported modules that were found in the folder, with their files. A namespace has a folder."""
    found = {}
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        if package in _NEVER_AGAIN or not isinstance(module, ModuleType):
            continue
        stem = os.path.join(folder, package)
        file = vars(module).get("__file__")
        if file is None and isinstance(vars(module).get("__loader__"), NamespaceLoader):
            file = next(iter(module.__path__), None) if os.path.isdir(stem) else None
        if isinstance(file, str) and (file in (stem, f"{stem}.py") or file.startswith(f"{stem}/")):
            found[name] = Path(file)
    return found


def _files(folder: Path) -> list[Path]:
    return sorted(file for file in _neighbours(folder).values() if file.is_file())
