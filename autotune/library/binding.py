"""The files through which Python reaches a library's C code."""

import io
import logging
import platform
import re
import sysconfig
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import cffi
from cffi import recompiler

from autotune.codegen import CompileError
from autotune.codegen.api import INTERNAL_PREFIX, PYTHON_PREFIX, declarations
from autotune.codegen.objects import ObjectCache
from autotune.codegen.render import Source, render
from autotune.library.tree import CALLS_FILE, SourceTree
from autotune.util.errors import InputError

_log = logging.getLogger(__name__)

BUILD_FILE = "_build.py"
API_MODE_SUFFIX = ".abi3.so"

_MODULE = "_native"
SHARED_OBJECTS = f"lib/{_MODULE}_*.so"


def binding_files(
    tree: SourceTree, exports: Source, hidden: Sequence[Path], cache: ObjectCache
) -> dict[str, str | bytes]:
    """cffi's API mode calls faster, but needs Python.h. Its ABI mode serves wherever that is missing."""
    header = tree.files["src/api.h"]
    for case in (str.lower, str.upper):
        header = re.sub(rf"\b{case(INTERNAL_PREFIX)}_", f"{case(PYTHON_PREFIX)}_", header)
    try:
        abi_mode = _generated(header, api_mode=False)
    except (cffi.CDefError, cffi.FFIError) as error:
        raise InputError(f"src/api.h: cffi cannot read it: {error}") from None
    # The library's exports once more, under the names that its Python calls.
    functions = re.findall(rf"\b{PYTHON_PREFIX}_(\w+)\(", declarations(header))
    renames = "".join(f"#define {tree.name}_{each} {PYTHON_PREFIX}_{each}\n" for each in functions)
    renamed = cache.compile(replace(exports, text=renames + exports.text))
    extension = _extension(tree, header, cache)
    shared = cache.link([*hidden, renamed, *extension])
    filename = f"{_MODULE}_{shared.stem[:16]}{API_MODE_SUFFIX if extension else '.so'}"
    return {
        f"lib/{filename}": shared.read_bytes(),
        "_declarations.py": abi_mode,
        BUILD_FILE: render(
            "package/build.py.j2", filename=filename, architecture=cache.compiler.architecture
        ),
    }


def shared_object(library: Path) -> Path:
    """The one that Python loads."""
    text = (library / BUILD_FILE).read_text(errors="replace") if (library / BUILD_FILE).is_file() else ""
    named = re.search(r'^SHARED_OBJECT = "([\w.]+)"', text, re.MULTILINE)
    path = library / "lib" / named[1] if named else library / BUILD_FILE
    if not (named and path.is_file()):
        raise InputError(f"{path} is missing or damaged; `autotune build` writes it again")
    return path


def _extension(tree: SourceTree, header: str, cache: ObjectCache) -> list[Path]:
    """The objects that API mode adds, or none where it cannot be had."""
    include = Path(sysconfig.get_path("include"))
    if not (
        platform.python_implementation() == "CPython"
        and not sysconfig.get_config_var("Py_GIL_DISABLED")  # which has no stable ABI
        and (include / "Python.h").exists()
        and cache.compiler.is_native
        and CALLS_FILE in tree.files
    ):
        return []
    flags = f"-I{include}", f"-idirafter{include.parent}"  # Debian's pyconfig.h includes one from there
    try:
        binding = cache.compile(Source("binding.c", _generated(header, api_mode=True), flags))
    except CompileError:
        _log.warning(
            "warning: this compiler cannot use %s, so calls from Python are slower", include / "Python.h"
        )
        return []
    return [binding, cache.compile(Source(CALLS_FILE, tree.files[CALLS_FILE], flags))]


@cache
def _generated(header: str, api_mode: bool) -> str:
    ffi, text = cffi.FFI(), io.StringIO()
    ffi.cdef(declarations(header))
    if api_mode:
        recompiler.make_c_source(ffi, _MODULE, header, text)
    else:
        recompiler.make_py_source(ffi, _MODULE, text)
    return text.getvalue()
