"""Lets `autotune build` compile a folder of version 1. No other folder needs anything here.

Such a folder has no `_api.h` and no `_exports.c`, so both are derived from its `src/`, in memory.
"""

import re
from pathlib import Path

from autotune.library.tree import (
    BINDING_API_FILE,
    BINDING_EXPORTS_FILE,
    EXPORTS_FILE,
    SourceTree,
    read_code,
)

_HEADER = "src/api.h"  # the API under the internal prefix


def is_version1(folder: Path) -> bool:
    return (folder / "src/support").is_dir() and not (folder / BINDING_API_FILE).exists()


def read_tree(folder: Path, name: str) -> SourceTree:
    files = read_code(folder, name, _HEADER)
    api = re.sub(r"\bAT_", "TUNED_", re.sub(r"\bat_", "tuned_", _declarations(files[_HEADER])))
    # Python calls tuned_*, so the library's exports are compiled a second time under those names.
    renames = "".join(f"#define {name}_{each} tuned_{each}\n" for each in re.findall(r"\btuned_(\w+)\(", api))
    binding = {BINDING_API_FILE: api, BINDING_EXPORTS_FILE: renames + files[f"src/{EXPORTS_FILE}"]}
    return SourceTree(name, files | binding, _is_compiled)


def _declarations(header: str) -> str:
    """The header without its comments and preprocessor lines, which cffi cannot read."""
    header = re.sub(r"#ifdef __cplusplus.*?#endif|/\*.*?\*/", "", header, flags=re.DOTALL)
    return "".join(f"{line}\n" for line in header.splitlines() if line.strip() and not line.startswith("#"))


def _is_compiled(path: str) -> bool:
    """Its Makefile compiles src/*.c and src/*/*.c."""
    return path.count("/") <= 1
