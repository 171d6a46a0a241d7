"""A cache of compiled objects, keyed by all that goes into them."""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import filelock
import platformdirs

from autotune.codegen.compiler import FLAGS, LINK_FLAGS, OPTIMIZATION, CompileError, Compiler
from autotune.codegen.render import Source, digest
from autotune.machine import host

_QUOTED_HEADER = re.compile(r'^#(?:include|define VECTOR_HEADER) "(.+)"', re.MULTILINE)
_INTRINSICS = "#include <immintrin.h>\n"


def cache_folder() -> Path:
    return Path(os.environ.get("AUTOTUNE_CACHE") or platformdirs.user_cache_path("autotune")).absolute()


class ObjectCache:
    """Compiles sources that include the given headers. Safe to share among threads and processes."""

    def __init__(self, compiler: Compiler, headers: Mapping[str, str]) -> None:
        self.compiler = compiler
        self._headers = headers
        self._folder = cache_folder() / digest(compiler.command, compiler.version, compiler.triple)[:12]
        self._folder.mkdir(parents=True, exist_ok=True)

    def compile_all(self, sources: Iterable[Source]) -> list[Path]:
        with ThreadPoolExecutor(host().cores) as workers:
            return list(workers.map(self.compile, sources))

    def compile(self, source: Source) -> Path:
        files = {source.path: source.text, **self._included(source.text)}
        flags = [OPTIMIZATION, *FLAGS, *source.flags]

        def build(folder: Path, result: Path) -> None:
            write_files(folder, files)
            uses_intrinsics = any(_INTRINSICS in text for text in files.values())
            shortcut = self._precompiled_intrinsics(flags) if uses_intrinsics else []
            self.compiler.run([*flags, *shortcut, "-iquote.", "-c", source.path, "-o", result], cwd=folder)

        return self.product(digest(*flags, *files, *files.values()) + ".o", build)

    def link(self, objects: Sequence[Path], *flags: str) -> Path:
        """A shared library. Its name changes with its content, so a process never meets a stale one."""

        def build(_: Path, result: Path) -> None:
            self.compiler.run([*objects, *flags, *LINK_FLAGS, "-o", result])

        return self.product(digest(*(path.name for path in objects), *flags, *LINK_FLAGS) + ".so", build)

    def product(self, name: str, build: Callable[[Path, Path], None]) -> Path:
        """The cached file of that name. If there is none, build(scratch folder, file) makes it."""
        path = self._folder / name
        if not path.exists():
            with tempfile.TemporaryDirectory(prefix="building-", dir=self._folder) as folder:
                build(Path(folder), Path(folder, name))
                Path(folder, name).replace(path)
        return path

    def _included(self, text: str) -> dict[str, str]:
        found: dict[str, str] = {}
        pending = list(_header_names(text))
        while pending:
            name = pending.pop()
            if name not in found and name in self._headers:
                found[name] = self._headers[name]
                pending += _header_names(found[name])
        return found

    def _precompiled_intrinsics(self, flags: Sequence[str]) -> list[str | Path]:
        """Parsing immintrin.h takes longer than compiling most kernels. The objects are the same."""
        header = self._folder / f"{digest(*flags)}.h"

        def build(_: Path, result: Path) -> None:
            header.write_text(_INTRINSICS)
            self.compiler.run([*flags, "-x", "c-header", header, "-o", result])

        with contextlib.suppress(CompileError), filelock.FileLock(f"{header}.lock"):
            self.product(f"{header.name}.gch", build)
            return ["-include", header]
        return []


@cache
def _header_names(text: str) -> tuple[str, ...]:
    return tuple(_QUOTED_HEADER.findall(text))


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
