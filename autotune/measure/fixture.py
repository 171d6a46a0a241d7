"""One problem's arrays and right answer, on which its candidates are verified and timed."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from autotune.core.problem import Array, Problem
from autotune.core.space import Variant
from autotune.measure.comparison import mismatch, poison
from autotune.measure.guarded import guarded, guarded_copy, make_read_only
from autotune.measure.harness import Candidate, Harness, Plan
from autotune.measure.ranges import OverlapError, assemble
from autotune.measure.results import WeightsIn

_CACHE_LINE = 64
_BATCH_SECONDS = 1e-3
_COLD_CALLS = 8  # in a batch, at the most: evicting takes longer than a small layer does
_WARM_UP_BELOW_SECONDS = 0.02  # a longer call warms the caches by itself
_MOST_WARM_UPS = 6
_SETTLED = 0.97  # of the call before


class Fixture:
    def __init__(self, core: Harness, problem: Problem, weights_in: WeightsIn = "l2") -> None:
        self.problem = problem
        self._weights_in = weights_in
        self._core = core
        self._arrays = problem.test_inputs(np.random.default_rng(0))
        self._expected = problem.reference(*self._arrays)
        operands = dict(zip(problem.operands(), self._arrays, strict=True))
        self._layer: Any = core.layer(problem.call(), {x.name: array for x, array in operands.items()})

        # Timing uses arrays like the library's own outputs: from NumPy's allocator, on a cache line.
        self._inputs = [_aligned(array) for operand, array in operands.items() if not operand.constant]
        self._output = _aligned(np.zeros(problem.output().shape, problem.output().dtype))
        self._guarded_inputs = [guarded_copy(array) for array in self._inputs]
        self._guarded_output = guarded(self._output.shape, self._output.dtype)
        self._accepted: dict[object, Array] = {}
        self._seconds: dict[str, float] = {}
        self._cached_weights: object = None

    def verify(self, threads: int, variant: Variant, candidate: Candidate) -> str | None:
        """What is wrong with the candidate, if anything."""
        if self.problem.is_proven:
            return self._verify_at_the_end(threads, variant, candidate)
        # This runs first, because only its scratch space is guarded. But a plainer fault is told first.
        fault_of_ranges = self._verify_ranges(variant, candidate)
        return (
            self._verify_at_the_end(threads, variant, candidate)
            or self._verify_at_the_start(threads, variant, candidate)
            or fault_of_ranges
        )

    def _verify_ranges(self, variant: Variant, candidate: Candidate) -> str | None:
        """Each range must work alone, whatever the rest of the output and the scratch space hold."""
        kernel = self._core.kernel(candidate.shared_object)
        size = math.ceil(self._core.lib.harness_scratch_bytes(kernel) / _CACHE_LINE) * _CACHE_LINE
        partitions = [ranges for ranges in self.problem.partitions(variant) if size or len(ranges) > 1]
        for ranges, at_start in itertools.product(partitions, (False, True) if size else (False,)):
            run = partial(self._run_range, kernel, guarded((size,), np.uint8, at_start=at_start))
            try:
                output = assemble(run, ranges, self._guarded_output, self._expected)
            except OverlapError as error:
                return str(error)
            if fault := self._mismatch(variant, output):
                return (
                    f"{fault}, when each call starts with rubbish in the output and in any scratch space; "
                    "a call must write its own part, and read nothing that another call wrote"
                )
        return None

    def _run_range(self, kernel: Any, scratch: Array, part: range) -> None:
        poison(scratch)
        self._core.call_kernel(kernel, self._guarded_inputs, self._guarded_output, part, scratch)

    def _verify_at_the_start(self, threads: int, variant: Variant, candidate: Candidate) -> str | None:
        """Right after a guard page; then one element on, where a kernel that counts on alignment crashes."""
        plan = self._plan(candidate, threads)
        for skipped in (0, 1):
            *inputs, output = (_after_a_guard(array, skipped) for array in (*self._inputs, self._output))
            for array in inputs:
                make_read_only(array)  # another thread would see even a write that the kernel undoes
            poison(output)
            plan.time(inputs, output, 1)
            if not _same_bytes(output, self._guarded_output) and (fault := self._mismatch(variant, output)):
                return fault
        return None

    def _verify_at_the_end(self, threads: int, variant: Variant, candidate: Candidate) -> str | None:
        poison(self._guarded_output)
        self._plan(candidate, threads).time(self._guarded_inputs, self._guarded_output, 1)
        if not all(map(_same_bytes, self._inputs, self._guarded_inputs)):
            self._guarded_inputs = [guarded_copy(array) for array in self._inputs]
            return "it wrote to an input"
        return self._mismatch(variant, self._guarded_output)

    def _mismatch(self, variant: Variant, output: Array) -> str | None:
        # Most variants give the very bytes of an earlier one, and bounds are slow to work out.
        bound = self.problem.bound_key(variant)
        if bound in self._accepted and _same_bytes(self._accepted[bound], output):
            return None
        allowed = self.problem.allowed_error(variant, self._arrays, self._expected)
        fault = mismatch(output, self._expected, allowed)
        if not fault:
            self._accepted[bound] = output.copy()
        return fault

    def time(self, threads: int, candidates: Sequence[Candidate], rounds: int) -> list[list[float]]:
        plans = [self._plan(candidate, threads) for candidate in candidates]
        names = [repr((candidate, threads)) for candidate in candidates]
        samples: list[list[float]] = [[] for _ in plans]
        for _ in range(rounds):
            for plan, name, seconds in zip(plans, names, samples, strict=True):
                seconds.append(self._batch(plan, self._seconds.get(name)))
                self._seconds[name] = seconds[-1]
        return samples

    def _batch(self, plan: Plan, known: float | None) -> float:
        if self._weights_in != "l2" and self._layer:
            if known is None:
                known = plan.time(self._inputs, self._output, 1)  # it also takes the page faults
            calls = min(_COLD_CALLS, math.ceil(_BATCH_SECONDS / known))
            return plan.time_cold(self._inputs, self._output, calls, self._weights_in == "memory")
        if known is None or known < _WARM_UP_BELOW_SECONDS:
            first = self._warm_up(plan)
            if known is None and first >= _WARM_UP_BELOW_SECONDS:
                return first
            known = known or plan.time(self._inputs, self._output, math.ceil(_BATCH_SECONDS / 4 / first))
        return plan.time(self._inputs, self._output, math.ceil(_BATCH_SECONDS / known))

    def _warm_up(self, plan: Plan) -> float:
        """The last call's time. An L3 gives up another variant's packed weights only over several calls."""
        seconds = plan.time(self._inputs, self._output, 1)
        if plan.weights != self._cached_weights and seconds < _WARM_UP_BELOW_SECONDS:
            for _ in range(_MOST_WARM_UPS):
                before, seconds = seconds, plan.time(self._inputs, self._output, 1)
                if seconds > _SETTLED * before:
                    break
        self._cached_weights = plan.weights
        return seconds

    def _plan(self, candidate: Candidate, threads: int) -> Plan:
        return self._core.plan(self.problem.call(), self._layer, candidate, threads)


def _after_a_guard(array: Array, skipped: int) -> Array:
    copy = guarded((skipped + array.size,), array.dtype, at_start=True)[skipped:].reshape(array.shape)
    copy[...] = array
    return copy


def _aligned(array: Array) -> Array:
    memory = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    copy: Array = np.ndarray(array.shape, array.dtype, memory, -memory.ctypes.data % _CACHE_LINE)
    copy[...] = array
    return copy


def _same_bytes(a: Array, b: Array) -> bool:
    return np.array_equal(a.reshape(-1).view(np.uint8), b.reshape(-1).view(np.uint8))
