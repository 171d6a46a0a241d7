"""The inputs of an 8-bit race, and how its outputs are judged."""

from dataclasses import dataclass

import numpy as np

from autotune.bench.case import TOLERANCE, Arrays, Form, Verdict, aligned
from autotune.ops import Array, Problem
from autotune.ops.quantized import Quantized

# Of the outputs' standard deviation. Saturating sums stay below it, and a wrong layout or scale does not.
_ROUGH_SHARE = 0.5
_ROUGH_STEPS = 2  # a peer may round between its ops, or to a coarser scale


@dataclass(frozen=True)
class IntegerCase:
    problem: Problem
    arrays: Arrays
    expected: Array

    @classmethod
    def of(cls, problem: Problem) -> "IntegerCase":
        inputs = problem.test_inputs(np.random.default_rng(0))
        arrays = {x.name: aligned(array) for x, array in zip(problem.operands(), inputs, strict=True)}
        return cls(problem, arrays, np.asarray(problem.reference(*inputs), np.float64))

    def judge_ours(self, form: Form) -> Verdict:
        allowed = self.problem.allowed_error({}, list(self.arrays.values()), self.expected)
        correct = not np.any(self._errors(form) > allowed)
        return Verdict(correct, correct)

    def judge_peer(self, form: Form) -> Verdict:
        errors, finite = self._errors(form), np.isfinite(self.expected)
        values = np.where(finite, self.expected, 0)
        step = float(self.problem.output().dtype != "float32")
        if not isinstance(self.problem, Quantized):
            allowed: Array | float = 0.0
        else:
            allowed = step or TOLERANCE * (np.abs(values) + np.abs(values).mean())
        exact = not np.any(errors > allowed)
        rough = _ROUGH_SHARE * values.std() + _ROUGH_STEPS * step
        return Verdict(exact or bool(np.sqrt(np.mean(errors**2)) <= rough), exact)

    def _errors(self, form: Form) -> Array:
        with np.errstate(all="ignore"):
            output = np.asarray(form.run(), np.float64)
            if output.shape != self.expected.shape:
                return np.full(self.expected.shape, np.inf)
            nearest = self.expected.astype(self.problem.output().dtype)
            same = (output == nearest) | (np.isnan(output) & np.isnan(self.expected))
            return np.where(same, 0, np.nan_to_num(np.abs(output - self.expected), nan=np.inf))
