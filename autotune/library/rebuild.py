"""`autotune build`: compiles a library's own sources again."""

from collections.abc import Callable
from pathlib import Path

from autotune.codegen import CompileError, Compiler
from autotune.core.machine import ISAS, host
from autotune.core.manifest import MANIFEST_FILE, read_manifest
from autotune.library import inventory, version1
from autotune.library.binaries import compiled_files
from autotune.library.binding import BUILD_FILE, SHARED_OBJECTS
from autotune.library.folder import locked_for_build, replace_files
from autotune.library.model import PACKED_FILE, WEIGHTS_FILE
from autotune.library.model_process import pack
from autotune.library.tree import read_tree
from autotune.util.access import copy_access
from autotune.util.errors import InputError


def rebuild(folder: Path, cc: str | None = None, tell: Callable[[str], None] = lambda _: None) -> Compiler:
    """Replaces lib/ and the Python binding, and returns the compiler that it used."""
    compiler = Compiler.find(cc)
    read_manifest(folder)  # refuse a folder that is not a library before making a lock file beside it
    with locked_for_build(folder):
        manifest = read_manifest(folder)
        if not (isa := ISAS.get(manifest.machine.isa)):
            raise InputError(
                f'{folder / MANIFEST_FILE} names the ISA "{manifest.machine.isa}", '
                "which this autotune does not know; upgrade it"
            )
        compiler.require_target(isa)
        read = version1.read_tree if version1.is_version1(folder) else read_tree
        tree = read(folder, manifest.name)
        tell(f"Compiling {len(tree.sources())} files in {folder / 'src'}")
        try:
            files = compiled_files(tree, compiler)
        except CompileError as error:
            raise InputError(f"{folder / 'src'} does not compile, so nothing has changed:\n{error}") from None
        # Python checks bytecode by size and time in seconds, so it could miss that BUILD_FILE changed.
        outdated = list(folder.glob(f"__pycache__/{Path(BUILD_FILE).stem}.*"))
        # Edited code, in this build or an earlier one, may pack the weights in another layout.
        if inventory.may_be_edited(folder, "src/") or inventory.may_be_edited(folder, PACKED_FILE):
            outdated.append(folder / PACKED_FILE)
        replace_files(folder, files, drop_first=outdated, drop_last=list(folder.glob(SHARED_OBJECTS)))
        if (folder / WEIGHTS_FILE).exists() and not (folder / PACKED_FILE).exists() and host().supports(isa):
            pack(folder, manifest.thread_counts or [1])
            if (folder / PACKED_FILE).exists():
                copy_access([(folder / WEIGHTS_FILE, folder / PACKED_FILE)], folder)
    return compiler
