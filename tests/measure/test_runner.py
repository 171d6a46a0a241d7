"""Bad candidates fail alone, each with its cause."""

import dataclasses

import numpy as np
import pytest

from autotune.codegen import Compiler
from autotune.measure import CandidateError, ProcessRunner, builds
from autotune.measure.comparison import mismatch
from autotune.ops import Function
from tests.tools import target

PROBLEM = Function("abs", (1001,))
GOOD = PROBLEM.default(target())

# What replaces the call of the kernel's loop, by an unrolling that no space has.
LOOP = "map_rows(args, 0);"
FAULTS = {
    11: ("__builtin_trap();", "crash", "killed by SIG"),
    12: ('for (;;) __asm__ volatile("");', "timeout", "no answer"),
    13: (LOOP + "((float *)args->output)[7] += 1;", "wrong", "1 of 1001 values are wrong; at [7]"),
    14: ("no_such_variable;", "compile", "no_such_variable"),
    15: (LOOP + "((float *)args->output)[args->columns] = 0;", "crash", "SIGSEGV"),
    16: (LOOP + "(void)((volatile float *)args->inputs->data)[args->columns];", "crash", "SIGSEGV"),
    17: (LOOP + "*(float *)args->inputs->data += 1;", "wrong", "wrote to an input"),
    18: (";", "wrong", "1001 of 1001"),
    19: ("__builtin_exit(3);", "crash", "status 3"),
}
FAILS_LATER = 20


@pytest.fixture(scope="module")
def runner(library):
    render_unit = builds.render_unit
    bodies = {unroll: fault[0] for unroll, fault in FAULTS.items()}
    bodies[FAILS_LATER] = LOOP + "static int calls; if (calls++) __builtin_trap();"

    def spoiled(unit, isa):
        source, body = render_unit(unit, isa), bodies.get(getattr(unit.kernel, "unroll", None), LOOP)
        return dataclasses.replace(source, text=source.text.replace(LOOP, body))

    with (
        pytest.MonkeyPatch.context() as patch,
        ProcessRunner(Compiler.find(), target().isa, patience=2) as runner,
    ):
        patch.setattr(builds, "render_unit", spoiled)
        yield runner


@pytest.mark.parametrize("unroll", FAULTS)
def test_a_bad_candidate_gets_its_cause_and_the_rig_goes_on(runner, unroll):
    _, cause, detail = FAULTS[unroll]
    bad = {**GOOD, "unroll": unroll}
    failure = runner.verify(PROBLEM, 1, bad)
    assert failure.cause == cause and detail in failure.detail
    with pytest.raises(CandidateError):
        runner.time(PROBLEM, 1, [GOOD, bad], 1)
    assert runner.verify(PROBLEM, 1, {**GOOD, "chunks": unroll}) is None  # a new variant, so not remembered


def test_a_crash_while_timing_is_reported_and_the_rig_goes_on(runner):
    with pytest.raises(CandidateError, match="crash"):
        runner.time(PROBLEM, 1, [{**GOOD, "unroll": FAILS_LATER}], 1)
    assert np.shape(runner.time(PROBLEM, 1, [GOOD, GOOD], 3)) == (2, 3)


@pytest.mark.parametrize(
    ("output", "expected", "allowed", "right"),
    [
        (0.1, 0.1, 0, True),
        (np.nan, np.nan, 0, True),
        (np.inf, 1e300, 0, True),
        (1.5, 1, 0.5, True),
        (1.5, 1, 0.4, False),
        (np.nan, 1, 9, False),
        (1, np.nan, 9, False),
        (1, np.nan, np.inf, True),
        (-np.inf, np.inf, 9, False),
    ],
)
def test_what_counts_as_right(output, expected, allowed, right):
    assert (mismatch(np.array([output], np.float32), np.array([expected], float), allowed) is None) == right
