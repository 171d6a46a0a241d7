"""The files through which Python reaches a library's C code."""

import io
import platform
import sysconfig
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cffi
from cffi import recompiler

from autotune.codegen.api import PYTHON_PREFIX, api_header, declarations, exports_source
from autotune.codegen.objects import ObjectCache
from autotune.codegen.render import Source

_MODULE = "_native"


def binding_files(objects: Sequence[Path], cache: ObjectCache) -> dict[str, str | bytes]:
    """cffi's API mode calls faster, but needs Python.h. Its ABI mode serves wherever that is missing.

    One shared object serves both, so a copied library also loads in an interpreter of another kind.
    """
    sources = [exports_source(PYTHON_PREFIX)]
    include = Path(sysconfig.get_path("include"))
    stable_abi = platform.python_implementation() == "CPython" and not sysconfig.get_config_var(
        "Py_GIL_DISABLED"
    )
    api_mode = (
        stable_abi and (include / "Python.h").exists() and cache.compiler.architecture == platform.machine()
    )
    if api_mode:
        sources.append(Source("binding.c", _generated(f'#include "{PYTHON_PREFIX}.h"'), (f"-I{include}",)))
    shared = cache.link([*objects, *cache.compile_all(sources)])
    filename = f"{_MODULE}_{shared.stem[:16]}{'.abi3' if api_mode else ''}.so"
    return {
        f"lib/{filename}": shared.read_bytes(),
        "_build.py": f'"""Generated: the compiled code of this library."""\n\nSHARED_OBJECT = "{filename}"\n',
        "_declarations.py": _generated(None),
    }


@cache
def _generated(c_preamble: str | None) -> str:
    ffi, text = cffi.FFI(), io.StringIO()
    ffi.cdef(declarations(api_header(PYTHON_PREFIX)))
    if c_preamble is None:
        recompiler.make_py_source(ffi, _MODULE, text)
    else:
        recompiler.make_c_source(ffi, _MODULE, c_preamble, text)
    return text.getvalue()
