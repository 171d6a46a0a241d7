"""Reads and expands a user's template, and maps a compiler's messages back to the template's lines."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream

from autotune.codegen import c_syntax
from autotune.codegen.blame import blame, shown
from autotune.codegen.compiler import CompileError
from autotune.codegen.render import Source, digest, new_environment
from autotune.util.errors import InputError

_C_INCLUDE = re.compile(r'^(?:[ \t]|\ue000[\d:]+\ue001)*#[ \t]*include[ \t]*"([^"\n]+)".*', re.MULTILINE)
_PRAGMA_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
_JINJA_INCLUDES = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)

# A mark records where text came from: a file number and a line number, between private-use characters.
_MARK = re.compile(r"\ue000(\d+):(\d+)\ue001")


@dataclass(frozen=True)
class UserTemplate:
    files: tuple[tuple[Path, str], ...]  # each path with its text; the template itself is first

    @classmethod
    def read(cls, path: Path) -> "UserTemplate":
        """Reads it and all that it includes now, so that a later edit cannot ship unverified code."""
        texts: dict[Path, str] = {}
        pending = [(_beside(path, path.name), True)]
        while pending:
            file, is_jinja = pending.pop()
            if file not in texts:
                text = texts[file] = _read(file)
                headers = (_header(name, file, path) for name in _C_INCLUDE.findall(text))
                pending += [(header, False) for header in headers if header.is_file()]
                templates = (_beside(path, name) for name in (_included(file, text) if is_jinja else ()))
                pending += [(template, True) for template in templates if template.is_file()]
        return cls(tuple(texts.items()))

    @property
    def path(self) -> Path:
        return self.files[0][0]

    @property
    def fingerprint(self) -> str:
        return digest(*(text for _, text in self.files))

    def expand(self, values: Mapping[str, Any], marked: bool = False) -> str:
        """Renders the template, with the user's headers inlined. `marked` adds marks for origin()."""
        text = _environment(self, marked).get_template(self.path.name).render(values)
        return self._with_headers(text, (self.path,), marked)

    def origin(self, values: Mapping[str, Any], line: int, column: int) -> str:
        """The FILE:LINE that produced this line and column of the expanded text.

        It expands the template again, with marks. `#line` directives would clutter the shipped C, and
        are not allowed in the middle of a line.
        """
        try:
            lines = self.expand(values, marked=True).split("\n")
        except Exception:  # a template that processes its own output may fail on the marks
            lines = []
        if len(lines) != self.expand(values).count("\n") + 1:
            return shown(self.path)
        marks = _MARK.findall("".join(lines[: line - 1]))
        here = "".join(lines[line - 1 : line])
        for number, mark in enumerate(_MARK.finditer(here)):
            if number == 0 or len(_MARK.sub("", here[: mark.start()])) < column:
                marks.append(mark.groups())
        return f"{shown(self.files[int(marks[-1][0])][0])}:{marks[-1][1]}" if marks else shown(self.path)

    def _with_headers(self, text: str, chain: tuple[Path, ...], marked: bool) -> str:
        texts = dict(self.files)

        def inline(include: re.Match[str]) -> str:
            header = _header(include[1], chain[-1], self.path, texts)
            if header not in texts:
                return include[0]
            if header in chain:
                return ""
            number = list(texts).index(header)
            code, once = _PRAGMA_ONCE.subn("", texts[header])
            code = _mark_lines(code, number, 1) if marked else code
            code = self._with_headers(code, (*chain, header), marked)
            return f"#ifndef INCLUDED_{number}\n#define INCLUDED_{number}\n{code}\n#endif" if once else code

        return _C_INCLUDE.sub(inline, text)


@dataclass(frozen=True)
class Body:
    """A user's template with its values. Its text is the last part of its unit's source file."""

    template: UserTemplate
    values: Mapping[str, Any]
    prototype: str  # of the kernel() function that the template must define
    modules: Sequence[Path]  # the user's Python files, which the template can call into

    def text(self) -> str:
        try:
            text = self.template.expand(self.values)
        except Exception as error:
            files = [*dict(self.template.files), *self.modules]
            raise CompileError(blame(error, files, shown(self.template.path))) from None
        if not re.search(r"\bkernel\s*\(", text):
            raise CompileError(f"{shown(self.template.path)} must define {self.prototype}")
        return text

    def explain(self, source: Source, message: str) -> str:
        """Rewrites a compiler's message to name the template's files and lines, not the source's."""
        above = source.text.count("\n") - self.text().count("\n")

        def place(found: re.Match[str]) -> str:
            if found[1] and int(found[1]) > above:
                return self.template.origin(self.values, int(found[1]) - above, int(found[2] or 0)) + ":"
            return f"{shown(self.template.path)}:"

        message = re.sub(rf"{re.escape(source.path)}:(?:(\d+):(?:(\d+):)?)?", place, message)
        message = re.sub(r"(?m)^ *\d* \|", "    |", message)  # drop the excerpts' numbers, which are wrong
        return f"{message}\nexpected {self.prototype}" if "conflicting types" in message else message


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"the template {shown(path)} cannot be read: {error.strerror}") from None


def _beside(file: Path, name: str) -> Path:
    return Path(os.path.normpath(file.parent / name))


def _header(name: str, includer: Path, template: Path, known: Mapping[Path, str] | None = None) -> Path:
    """Looks beside the including file, then beside the template: among `known`, or else on disk."""
    near = _beside(includer, name)
    return near if (near.is_file() if known is None else near in known) else _beside(template, name)


def _included(path: Path, text: str) -> Iterator[str]:
    """The names of the templates that this one includes, imports or extends."""
    try:
        tree = new_environment(None).parse(text, filename=str(path))
    except jinja2.TemplateSyntaxError as error:
        raise InputError(blame(error, [path], shown(path))) from None
    for node in tree.find_all(_JINJA_INCLUDES):
        assert isinstance(node, _JINJA_INCLUDES)
        if not (isinstance(node.template, nodes.Const) and isinstance(node.template.value, str)):
            raise InputError(
                f"{shown(path)}:{node.lineno}: an included file's name must be written out, so that its "
                "changes are noticed; choose among files with {% if %}"
            )
        yield node.template.value


@cache
def _environment(template: UserTemplate, marked: bool) -> jinja2.Environment:
    texts = dict(template.files)

    def source(name: str) -> tuple[str, str, None] | None:
        path = _beside(template.path, name)
        return (texts[path], str(path), None) if path in texts else None

    class Marks(Extension):
        def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
            number = list(texts).index(Path(stream.filename or ""))
            for token in stream:
                if token.type == "variable_begin":
                    yield Token(token.lineno, "data", _mark(number, token.lineno))
                if token.type == "data":
                    token = Token(token.lineno, "data", _mark_lines(token.value, number, token.lineno))
                yield token

    environment = new_environment(jinja2.FunctionLoader(source))
    environment.filters["c"] = lambda value: c_syntax.literal(np.asarray(value).tolist())
    if marked:
        environment.add_extension(Marks)
    return environment


def _mark(file: int, line: int) -> str:
    return f"\ue000{file}:{line}\ue001"


def _mark_lines(text: str, file: int, first: int) -> str:
    lines = enumerate(text.split("\n"), first)
    return "\n".join(_mark(file, number) + line if line.strip() else line for number, line in lines)
