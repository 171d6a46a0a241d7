"""A library's C code, read as its own Makefile reads it: nothing here depends on today's templates."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from autotune.codegen.compiler import FLAGS, OPTIMIZATION
from autotune.codegen.render import Source
from autotune.util.errors import InputError

CALLS_FILE = "_calls.c"  # Python's way into a plan. It lies outside src/, which builds without Python.
EXPORTS_FILE = "exports.c"

_SEARCH_PATHS = re.compile(r"-iquote *\S+")  # the object cache gathers the headers itself


def _is_compiled(path: str) -> bool:
    return path.startswith("runtime/") or len(PurePosixPath(path).parts) <= 2


@dataclass(frozen=True)
class SourceTree:
    name: str
    files: Mapping[str, str]  # by their paths within the library's folder

    @classmethod
    def read(cls, folder: Path, name: str) -> Self:
        for needed in ("src/Makefile", "src/api.h", f"src/{EXPORTS_FILE}", f"include/{name}.h"):
            if not (folder / needed).is_file():
                raise InputError(f"{folder / needed} is missing; `autotune tune` writes it again")
        files = {}
        for path in (*folder.glob("src/**/*"), *folder.glob("include/**/*"), folder / CALLS_FILE):
            relative = path.relative_to(folder)
            if path.is_file() and not any(part.startswith(".") for part in relative.parts):
                try:
                    content = path.read_bytes()
                except OSError as error:
                    raise InputError(f"{path} cannot be read: {error.strerror}") from None
                if path.suffix == ".c" or b"\0" not in content:  # not what `make` has built
                    files[relative.as_posix()] = content.decode(errors="replace")
        return cls(name, files)

    def headers(self) -> dict[str, str]:
        """All that a source could include."""
        return self._within("include/") | self._within("src/")

    def sources(self) -> list[Source]:
        """Each with the Makefile's flags, less those that the object cache gives to every file."""
        common, isa = (*self._flags("CFLAGS"), *self._flags("REQUIRED")), self._flags("ISA_FLAGS")
        common = tuple(flag for flag in common if flag not in (OPTIMIZATION, *FLAGS))
        return [
            Source(path, text, common + isa * path.startswith("kernels/"))
            for path, text in sorted(self._within("src/").items())
            if path.endswith(".c") and _is_compiled(path)
        ]

    def _within(self, folder: str) -> dict[str, str]:
        return {
            path.removeprefix(folder): text for path, text in self.files.items() if path.startswith(folder)
        }

    def _flags(self, variable: str) -> tuple[str, ...]:
        makefile = self.files["src/Makefile"].replace("\\\n", " ")
        words = " ".join(re.findall(rf"^{variable} *[?:+]?=([^#\n]*)", makefile, re.MULTILINE))
        try:
            if "$" in words:
                raise ValueError("only make can expand a variable")
            return tuple(shlex.split(_SEARCH_PATHS.sub("", words)))
        except ValueError as error:
            raise InputError(f"src/Makefile: {variable} must be a plain list of flags ({error})") from None
