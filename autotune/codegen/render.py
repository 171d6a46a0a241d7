"""Expands templates into C, and reads the plain C files that go with them."""

import hashlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from autotune.codegen import c_syntax
from autotune.core.machine import Isa
from autotune.core.unit import Unit, UserCode

# A wheel has the templates inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent.parent
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"


@dataclass(frozen=True)
class Source:
    path: str  # within a library's src/
    text: str
    flags: tuple[str, ...] = ()  # beyond those of every file
    body: UserCode | None = field(default=None, compare=False)  # the user's template that ends it

    def explain(self, error: Exception) -> str:
        """Why it did not compile, in terms of the files that its author knows."""
        return self.body.explain(self, str(error)) if self.body else str(error)


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def render_unit(unit: Unit, isa: Isa) -> Source:
    text = render(
        unit.template,
        symbol=unit.symbol,
        width=unit.width,
        lanes=unit.width.lanes,
        kernel=unit.kernel,
        body=unit.body and unit.body.text(),
    )
    return Source(unit.path, text, isa.flags, unit.body)


@cache
def plain_files(suffix: str) -> dict[str, str]:
    """The files under templates/ that are used as they are."""
    return {
        str(path.relative_to(TEMPLATES)): path.read_text("utf-8")
        for path in sorted(TEMPLATES.rglob(f"*{suffix}"))
    }


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


@cache
def _environment() -> jinja2.Environment:
    environment = new_environment(jinja2.FileSystemLoader(TEMPLATES))
    environment.filters.update(define=c_syntax.define, members=c_syntax.members, comment=c_syntax.comment)
    return environment


def new_environment(loader: jinja2.BaseLoader | None) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=loader,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters["c"] = c_syntax.literal
    return environment
