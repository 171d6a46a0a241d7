"""Compiles a library's C code into its lib/ and its Python binding."""

from collections.abc import Sequence
from pathlib import Path

from autotune.codegen import Compiler
from autotune.codegen.objects import ObjectCache
from autotune.codegen.render import digest
from autotune.library.binding import binding_files
from autotune.library.elf import Elf
from autotune.library.tree import EXPORTS_FILE, SourceTree


def compiled_files(tree: SourceTree, compiler: Compiler) -> dict[str, str | bytes]:
    cache, name = ObjectCache(compiler, tree.headers()), tree.name
    sources = {source.path: source for source in tree.sources()}
    exports = sources.pop(EXPORTS_FILE)
    *hidden, public = cache.compile_all([*sources.values(), exports])
    objects = [*hidden, public]
    # Report an undefined symbol now, not when the library is loaded. But the program supplies a sanitizer's.
    is_sanitized = any("-fsanitize" in words for words in (compiler.command, *tree.common_flags()))
    strictness = () if is_sanitized else ("-Wl,-z,defs",)
    return {
        f"lib/lib{name}.so": cache.link(objects, f"-Wl,-soname,lib{name}.so", *strictness).read_bytes(),
        f"lib/lib{name}.a": _archive(objects, cache).read_bytes(),
        **binding_files(tree, hidden, cache),
    }


def _archive(objects: Sequence[Path], cache: ObjectCache) -> Path:
    """Makes hidden symbols local, as src/Makefile does, so that two static libraries link into one program.

    A prefix on each symbol would do that too, but then libraries could not share cached objects.
    """

    def build(folder: Path, result: Path) -> None:
        whole = folder / "whole-library.o"
        cache.compiler.run(["-r", "-nostdlib", *objects, "-o", whole], cwd=folder)
        merged = Elf(whole)
        merged.localize_hidden()
        whole.write_bytes(merged.data)
        cache.compiler.archive(whole, result)

    return cache.product(digest(*(path.name for path in objects)) + ".a", build, objects)
