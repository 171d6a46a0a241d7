"""Refuses a user's kernel that has writable static data, which all of its threads would share."""

import re
from dataclasses import replace

from autotune.codegen import CompileError
from autotune.codegen.objects import ObjectCache
from autotune.codegen.render import Source
from autotune.library.elf import Elf

_INSTRUMENTATION = re.compile(r"\.L|_+(asan|odr_asan|unnamed|gcov|llvm|prof[cd]_)")  # sanitizers and coverage
_KEEP_CONST = "".join(
    f'#pragma GCC diagnostic error "-W{name}"\n'
    for name in ("cast-qual", "discarded-qualifiers", "discarded-array-qualifiers")
)


def refuse_static_data(source: Source, cache: ObjectCache) -> None:
    """Raises a CompileError in the form of a compiler's, so that Source.explain() finds the line."""
    if not source.body or not (names := _writable(source, cache)):
        return
    body = source.body.text()
    above = source.text.removesuffix(body)
    if not (written := [name for name in names if not _could_be_const(name, source, above, cache)]):
        return
    lines = []
    for name in written:
        found = _declaration(name).search(source.text, len(above))
        line = f"{source.text.count(chr(10), 0, found.end()) + 1}:" if found else ""
        lines.append(f"{source.path}:{line} error: '{name}' is writable static data")
    raise CompileError(
        "\n".join(lines) + "\nSeveral threads may be in kernel() at once, and would share it. Make a table "
        "const; for working memory, use a local array or @autotune.scratch."
    )


def _writable(source: Source, cache: ObjectCache) -> list[str]:
    if "-flto" in cache.compiler.command:  # such an object lists no variables
        source = replace(source, flags=(*source.flags, "-fno-lto"))
    symbols = [x for x in Elf(cache.compile(source)).writable_variables() if not _INSTRUMENTATION.match(x)]
    # GCC calls a function's static variable NAME.0, and Clang calls it FUNCTION.NAME.
    return sorted({re.sub(r"(\.\d+)+$", "", symbol).rpartition(".")[2] for symbol in symbols})


def _could_be_const(name: str, source: Source, above: str, cache: ObjectCache) -> bool:
    """A table that is only read is safe even without `const`. Adding it lets the compiler prove that."""
    body = source.text.removeprefix(above)
    # These could drop the const without a warning, as rounding an address up to a cache line does.
    if re.search(rf"intptr_t|__builtin_\w*align|\b_*asm|(_t|long)\)[\s(&]*{re.escape(name)}\b(?!\[)", body):
        return False
    body = _declaration(name).sub(r"\g<0>const ", body)
    try:
        return name not in _writable(replace(source, text=above + _KEEP_CONST + body), cache)
    except CompileError:
        return False


def _declaration(name: str) -> re.Pattern[str]:
    """Matches from `static`, or from the start of an unindented line, up to the variable's name."""
    start = r"\bstatic\b[^=;{}\n]*?|^(?:(?:__attribute__|_Alignas)\S* )?\w[\w \t*]*?"
    return re.compile(rf"(?:{start})\b(?={re.escape(name)}\b\s*[\[=;,_])", re.MULTILINE)
