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
from autotune.codegen.render import Source, plain_files

_MODULE = "_native"
_CALLS = "python/calls.c"


def binding_files(objects: Sequence[Path], cache: ObjectCache) -> dict[str, str | bytes]:
    """cffi's API mode calls faster, but needs Python.h. Its ABI mode serves wherever that is missing."""
    sources = [exports_source(PYTHON_PREFIX)]
    include = Path(sysconfig.get_path("include"))
    stable_abi = platform.python_implementation() == "CPython" and not sysconfig.get_config_var(
        "Py_GIL_DISABLED"
    )
    api_mode = (
        stable_abi and (include / "Python.h").exists() and cache.compiler.architecture == platform.machine()
    )
    if api_mode:
        texts = {"binding.c": _generated(f'#include "{PYTHON_PREFIX}.h"'), _CALLS: plain_files(".c")[_CALLS]}
        sources += [Source(path, text, (f"-I{include}",)) for path, text in texts.items()]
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
