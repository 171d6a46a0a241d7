"""Finds the templates and C files that one problem's code is made of, and hashes them."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import jinja2
import jinja2.meta

from autotune.codegen.compiler import FLAGS, OPTIMIZATION
from autotune.codegen.objects import find_header, header_names
from autotune.codegen.render import TEMPLATES, digest, new_environment
from autotune.core.machine import Isa
from autotune.core.problem import Problem
from autotune.core.space import Space, Variant
from autotune.core.unit import Unit

# Every op uses the runtime's core, and a change to it does not change which variant is the fastest.
_CORE = "runtime/core/"


def fingerprint(problem: Problem, space: Space, isa: Isa) -> str:
    """Changes when the code of any of the space's variants may have, and not with other ops' code."""
    return digest(
        _templates(TEMPLATES).digest(source_files(problem, space, isa)), *FLAGS, OPTIMIZATION, *isa.flags
    )


def source_files(problem: Problem, space: Space, isa: Isa) -> frozenset[str]:
    """The files under templates/ that the space's kernels and the problem's plan are compiled from."""
    templates = _templates(TEMPLATES)
    variants = list(_variants(space))
    loops = tuple(sorted({path for variant in variants for path in problem.plan_files(variant)}))
    kernels = (templates.files_of(problem.unit(variant, isa)) for variant in variants)
    return templates.reachable(loops, with_siblings=True).union(*kernels)


def _variants(space: Space) -> Iterator[Variant]:
    """A space can hold millions of variants, so this changes one group of parameters at a time."""
    yield space.default
    for product in space.products:
        base = {name: value for group in product for name, value in group[0].items()}
        for group in product:
            yield from ({**base, **setting} for setting in group)


class _Templates:
    """The files of a templates folder, and which of them include which."""

    def __init__(self, root: Path) -> None:
        paths = (path for path in root.rglob("*") if path.suffix in (".c", ".h", ".j2"))
        self._texts = {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in paths}
        self._jinja = new_environment(None)
        # Thousands of studies ask the same few questions.
        self.digest = cache(self._digest)
        self.reachable = cache(self._reachable)
        self._included = cache(self._find_included)
        self._computed = cache(self._find_computed)

    def files_of(self, unit: Unit) -> frozenset[str]:
        headers = (
            find_header(name.render(kernel=unit.kernel, width=unit.width), unit.path, self._texts)
            for name in self._computed(unit.template)
        )
        return self.reachable((unit.template, *filter(None, headers)))

    def _digest(self, files: Iterable[str]) -> str:
        return digest(*(part for path in sorted(files) for part in (path, self._texts[path])))

    def _reachable(self, roots: tuple[str, ...], with_siblings: bool = False) -> frozenset[str]:
        """With `with_siblings`, a header brings in the .c or .c.j2 file of its name, which implements it."""
        found: set[str] = set()
        pending = list(roots)
        while pending:
            path = pending.pop()
            if path in self._texts and path not in found and not path.startswith(_CORE):
                found.add(path)
                pending += self._included(path)
                if with_siblings and path.endswith(".h"):
                    pending += [path.removesuffix(".h") + suffix for suffix in (".c", ".c.j2")]
        return frozenset(found)

    def _find_included(self, path: str) -> list[str]:
        """What the file includes, extends or imports under a fixed name."""
        text = self._texts[path]
        found = [header for name in header_names(text) if (header := find_header(name, path, self._texts))]
        if path.endswith(".j2"):
            for template in jinja2.meta.find_referenced_templates(self._jinja.parse(text)):
                if template is None:
                    raise ValueError(f"{path} computes a template's name, so studies cannot depend on it")
                found.append(template)
        return found

    def _find_computed(self, template: str) -> list[jinja2.Template]:
        """Header names such as "simd/{{ width.header }}.h". They may use a unit's `kernel` and `width`."""
        names = (name for path in self.reachable((template,)) for name in header_names(self._texts[path]))
        return [self._jinja.from_string(name) for name in names if "{{" in name]


_templates = cache(_Templates)
