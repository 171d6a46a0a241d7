"""The files through which Python calls a library's C code."""

import io
import logging
import platform
import sysconfig
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cffi
from cffi import recompiler

from autotune.codegen import CompileError
from autotune.codegen.objects import ObjectCache
from autotune.codegen.render import Source, render
from autotune.library.tree import BINDING_API_FILE, BINDING_EXPORTS_FILE, CALLS_FILE, SourceTree
from autotune.util.errors import InputError

_log = logging.getLogger(__name__)

BUILD_FILE = "_build.py"
API_MODE_SUFFIX = ".abi3.so"

_MODULE = "_native"
SHARED_OBJECTS = f"lib/{_MODULE}_*.so"

_STANDARD_HEADERS = "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n"


def binding_files(tree: SourceTree, hidden: Sequence[Path], cache: ObjectCache) -> dict[str, str | bytes]:
    """Links the `hidden` objects into the shared object that Python loads, and writes what loads it.

    cffi's API mode has faster calls but needs Python.h, so ABI mode is used where that is missing.
    """
    try:
        declarations = _cffi_source(tree.files[BINDING_API_FILE], api_mode=False)
    except (cffi.CDefError, cffi.FFIError) as error:
        raise InputError(f"cffi cannot read the library's C declarations: {error}") from None
    exports = Source(BINDING_EXPORTS_FILE, tree.files[BINDING_EXPORTS_FILE], tree.common_flags())
    extension = _api_mode_objects(tree, cache)
    shared = cache.link([*hidden, cache.compile(exports), *extension])
    filename = f"{_MODULE}_{shared.stem[:16]}{API_MODE_SUFFIX if extension else '.so'}"
    return {
        f"lib/{filename}": shared.read_bytes(),
        "_declarations.py": declarations,
        BUILD_FILE: render(
            "package/build.py.j2", filename=filename, architecture=cache.compiler.architecture
        ),
    }


def shared_object(library: Path) -> Path:
    """The shared object that Python loads, which is the one that BUILD_FILE names."""
    build = library / BUILD_FILE
    text = build.read_text(errors="replace") if build.is_file() else ""
    for path in library.glob(SHARED_OBJECTS):
        if f'"{path.name}"' in text:
            return path
    raise InputError(f"{build} or the file that it names is missing; `autotune build` writes both again")


def _api_mode_objects(tree: SourceTree, cache: ObjectCache) -> list[Path]:
    """The objects that make the shared object a Python extension, or none if it cannot be one."""
    include = Path(sysconfig.get_path("include"))
    if not (
        platform.python_implementation() == "CPython"
        and not sysconfig.get_config_var("Py_GIL_DISABLED")  # a free-threaded Python has no stable ABI
        and (include / "Python.h").exists()
        and cache.compiler.is_native
        and CALLS_FILE in tree.files
    ):
        return []
    flags = f"-I{include}", f"-idirafter{include.parent}"  # Debian's pyconfig.h includes a file from there
    module = Source("binding.c", _cffi_source(tree.files[BINDING_API_FILE], api_mode=True), flags)
    try:
        compiled = cache.compile(module)
    except CompileError:
        _log.warning(
            "warning: this compiler cannot use %s, so calls from Python are slower", include / "Python.h"
        )
        return []
    return [compiled, cache.compile(Source(CALLS_FILE, tree.files[CALLS_FILE], flags))]


@cache
def _cffi_source(declarations: str, api_mode: bool) -> str:
    """The module that cffi generates: C in API mode, and Python in ABI mode."""
    ffi, text = cffi.FFI(), io.StringIO()
    ffi.cdef(declarations)
    if api_mode:
        recompiler.make_c_source(ffi, _MODULE, _STANDARD_HEADERS + declarations, text)
    else:
        recompiler.make_py_source(ffi, _MODULE, text)
    return text.getvalue()
