"""What every plan promises: ranges of rows, strides, and a reshape that never packs."""

import dataclasses
import itertools
import math

import numpy as np
import pytest

from autotune.measure.comparison import mismatch, poison
from autotune.measure.guarded import guarded, guarded_copy
from autotune.measure.harness import PlanError
from autotune.ops import FUNCTIONS, Conv2d, ConvTranspose2d, Linear, Matmul, Norm
from tests.cases import PROBLEMS, variants
from tests.tools import normal, target

# The float32 functions differ in their kernel alone, so a few stand for all.
CASES = [x for x in PROBLEMS if x.is_integer or x.op not in FUNCTIONS or x.op in ("add", "subtract", "clip")]
CASES.append(
    ConvTranspose2d((3, 4, 5, 6), 3, 2, stride=(1, 3), padding=(3, 1, 0, 1))
)  # it crops a whole line

each_case = pytest.mark.parametrize("problem", CASES, ids=lambda problem: problem.label())


class Work:
    """A problem's arrays, its layer and its right answer."""

    def __init__(self, core, problem, layer=None, constants=None):
        self.core, self.problem = core, problem
        drawn = zip(problem.operands(), problem.test_inputs(np.random.default_rng(0)), strict=True)
        self.named = {operand.name: array for operand, array in drawn} | (constants or {})
        self.constants = {x.name: self.named[x.name] for x in problem.operands() if x.constant}
        self.inputs = [guarded_copy(x) for name, x in self.named.items() if name not in self.constants]
        self.layer = layer or core.layer(problem.call(), self.constants)
        self.expected = problem.reference(*self.named.values())

    def plan(self):
        return self.core.create(self.problem.call(), self.layer, 2)

    def output(self):
        out = guarded(self.expected.shape, self.problem.output().dtype)
        poison(out)
        return out

    def fault(self, out, variant):
        allowed = self.problem.allowed_error(variant, [*self.named.values()], self.expected)
        return mismatch(out, self.expected, allowed)


def run(plan, inputs, outputs, rows=None):
    core = plan.core
    pointers = [[core.ffi.cast("void *", x.ctypes.data) for x in side] for side in (inputs, outputs)]
    rows = rows or (0, core.lib.harness_rows(plan.handle))
    core.check(core.lib.harness_run(plan.handle, pointers[0], [*pointers[1], core.ffi.NULL], *rows))


def is_poison(array):
    return bool((np.ascontiguousarray(array).view(np.uint8) == 0x5B).all())


def with_gaps(array, gap):
    """A copy whose rows lie apart, its strides, and the memory between its rows. It ends at a guard page."""
    *outer, columns = array.shape
    whole = guarded((*outer, gap + columns), array.dtype)
    poison(whole)
    whole[..., gap:] = array
    return whole[..., gap:], [x // array.itemsize for x in whole.strides], whole[..., :gap]


@each_case
def test_a_run_computes_its_range_of_rows_and_no_other(core, builds, problem):
    work = Work(core, problem)
    for variant in variants(problem, target(2), 2):
        plan, out = work.plan(), work.output()
        plan.reshape(builds.candidate(problem, 2, variant))
        count = core.lib.harness_rows(plan.handle)
        cuts = sorted({0, 1, count // 3, count * 4 // 5, count})
        ranges = list(itertools.pairwise(cuts))
        for first, end in (*ranges[1::2], *ranges[::2]):
            rows = out.reshape(count, -1)
            others = np.delete(rows, range(first, end), axis=0)
            run(plan, work.inputs, [out], (first, end))
            assert np.delete(rows, range(first, end), axis=0).tobytes() == others.tobytes(), variant
        assert work.fault(out, variant) is None, variant


@each_case
def test_rows_may_lie_apart_where_the_schema_says_so(core, builds, problem):
    work = Work(core, problem)
    sides = [side for side in ("input", "output") if problem.accepts_row_strides(side)]
    for variant, side in itertools.product(variants(problem, target(2), 2), sides):
        plan, inputs, out, strides, gaps = work.plan(), list(work.inputs), work.output(), {}, []
        if side == "input":
            spread = [with_gaps(x, 3) if x.ndim else (x, None, None) for x in inputs]
            inputs, strides["input_strides"], _ = zip(*spread, strict=True)
        else:
            out, output_strides, gaps = with_gaps(out, 5)
            strides["output_strides"] = [output_strides]
        plan.reshape(builds.candidate(problem, 2, variant), **strides)
        run(plan, inputs, [out])
        assert work.fault(out, variant) is None, (side, variant)
        assert is_poison(gaps), variant


def test_strides_that_an_op_cannot_use_are_refused(core):
    for problem, strides in ((Matmul(4, 5, 6), [[7, 1], None]), (Linear(4, 5, 6), [[1, 4]])):
        plan = (work := Work(core, problem)).plan()
        with pytest.raises(PlanError, match=rf"{problem.op} cannot use the strides .* \(4, 6\)"):
            plan.reshape(input_strides=strides)
        with pytest.raises(PlanError, match="no shapes"):
            run(plan, work.inputs, [work.output()], (0, 1))


@pytest.mark.parametrize(
    ("problem", "field", "sizes"),
    [
        (Linear(300, 70, 40, activation="relu"), "m", [1, 7, 33]),
        (Linear(1, 70, 40, dtype="int8"), "m", [300, 2]),
        (Conv2d((1, 20, 20, 16), 24, 3, padding=1), "shape", [(1, 2, 3, 16), (3, 5, 31, 16)]),
        (Conv2d((1, 3, 3, 16), 24, 3, padding=1), "shape", [(1, 20, 20, 16)]),
        (Conv2d((1, 9, 9, 20), 20, 3, groups=20, dtype="uint8"), "shape", [(2, 30, 4, 20)]),
    ],
)
def test_a_reshape_keeps_the_packed_weights(core, problem, field, sizes):
    first = Work(core, problem)
    plan = first.plan()
    plan.reshape()
    packed = plan.weights
    assert packed
    for size in sizes:
        work = Work(core, dataclasses.replace(problem, **{field: size}), first.layer, first.constants)
        plan.reshape(shapes=[work.inputs[0].shape])
        run(plan, work.inputs, [out := work.output()])
        assert plan.weights == packed
        assert work.fault(out, problem.default(target(2))) is None


def test_a_plan_works_again_after_a_reshape_that_failed(core):
    work = Work(core, Linear(3, 4, 5))
    plan = work.plan()
    with pytest.raises(PlanError, match=r"x has shape \(3, 6\)"):
        plan.reshape(shapes=[(3, 6)])
    plan.reshape(shapes=[(3, 5)])
    run(plan, work.inputs, [out := work.output()])
    assert work.fault(out, {}) is None


@pytest.mark.parametrize("op", ["layer_norm", "rms_norm"])
@pytest.mark.parametrize("shape", [(1, 1), (7, 45), (131, 515)])
def test_a_norm_takes_a_residual_and_gives_the_sum_too(core, op, shape):
    problem = Norm(op, shape)
    x, *parameters = problem.test_inputs(np.random.default_rng(0))
    residual, call = normal(*shape), problem.call()
    plan = core.create(dataclasses.replace(call, descriptor={**call.descriptor, "residual": shape}), None, 2)
    out, total = guarded(shape), with_gaps(np.zeros(shape, np.float32), 2)
    plan.reshape(output_strides=[None, total[1]])
    run(plan, [x, *parameters, residual], [out, total[0]])
    arrays = [x + residual, *parameters]
    expected = problem.reference(*arrays)
    assert total[0].tolist() == arrays[0].tolist()
    assert is_poison(total[2])
    assert mismatch(out, expected, problem.allowed_error({}, arrays, expected)) is None
    assert core.lib.harness_rows(plan.handle) == math.prod(shape[:-1])
