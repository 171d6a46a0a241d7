"""Imports the current contents of a library's folder, even if it was imported before."""

import importlib.util
import itertools
import os
import sys
from pathlib import Path
from types import ModuleType

from autotune.util.errors import InputError

_loads = itertools.count()


def load(path: str | os.PathLike[str]) -> ModuleType:
    folder = Path(path).resolve()
    # Each load gets a new module name, so that modules loaded earlier from this folder keep working.
    name = f"_autotune_library_{next(_loads)}"
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    if not (folder / "_build.py").is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path} is no tuned library; `autotune tune` writes one")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
