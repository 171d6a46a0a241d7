"""Compiles what the measuring process loads, from the very objects that a library is linked from."""

import re
from dataclasses import dataclass
from pathlib import Path

from autotune.codegen import CompileError, Compiler, Unit
from autotune.codegen.api import INTERNAL_PREFIX, PYTHON_PREFIX, api_header, declarations, exports_source
from autotune.codegen.objects import ObjectCache
from autotune.codegen.render import Source, plain_files, render, render_unit
from autotune.core.machine import Caches, Isa
from autotune.library.sources import HARNESS, headers, library_sources, run_time_arguments
from autotune.measure.harness import Candidate, HarnessFiles
from autotune.ops import Problem, Variant


@dataclass(frozen=True)
class _Probes:
    chains: int
    terms: int  # in a lane of the ISA's fastest dot step


class Builds:
    def __init__(self, compiler: Compiler, isa: Isa) -> None:
        self._isa = isa
        self._cache = ObjectCache(compiler, headers(PYTHON_PREFIX))
        self._loadable: dict[Unit, Path] = {}

    def core(self, caches: Caches) -> HarnessFiles:
        harness = [Source(path, text) for path, text in plain_files(".c").items() if path.startswith(HARNESS)]
        sources = [*library_sources(self._isa, caches, [1], []), exports_source(PYTHON_PREFIX), *harness]
        plain = plain_files(".h")
        own = re.sub(rf"\b{INTERNAL_PREFIX}_", f"{PYTHON_PREFIX}_", plain["harness/harness.h"])
        text = declarations(api_header(PYTHON_PREFIX) + plain["runtime/core/variant.h"] + own)
        text += "extern const void *candidate_kernel;\n"
        return HarnessFiles(self._cache.link(self._cache.compile_all(sources)), text)

    def candidate(self, problem: Problem, threads: int, variant: Variant) -> Candidate:
        arguments = run_time_arguments(problem.arguments(variant), threads)
        return Candidate(self.loadable(problem.unit(variant, self._isa)), arguments)

    def probes(self) -> Path:
        chains = self._isa.registers * 3 // 4  # more than any core's latency times its ports
        probes = _Probes(chains, 4 if self._isa.dot4 else 2)
        return self.loadable(
            Unit("harness/probes.c.j2", "peak_probes", "probes", self._isa.widths[0], probes)
        )

    def loadable(self, unit: Unit) -> Path:
        """A shared object whose `candidate_kernel` points at the unit's record."""
        if unit not in self._loadable:
            handle = Source("handle.c", render("harness/handle.c.j2", unit=unit))
            source = render_unit(unit, self._isa)
            try:
                self._loadable[unit] = self._cache.link(self._cache.compile_all([source, handle]))
            except CompileError as error:
                raise CompileError(source.explain(error)) from None
        return self._cache.intact(self._loadable[unit])
