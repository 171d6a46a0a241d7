"""Keeps a user's kernel out of a library until it has given the right answer."""

import logging
from collections.abc import Sequence

from autotune.codegen import Compiler
from autotune.core.machine import Isa, host
from autotune.measure import Failure, ProcessRunner
from autotune.search import Study
from autotune.util.errors import InputError

_log = logging.getLogger(__name__)

_VERBS = {"compile": "does not compile", "crash": "crashed", "timeout": "hung", "wrong": "is wrong"}


def verify_defaults(studies: Sequence[Study], compiler: Compiler, isa: Isa) -> None:
    """Verifies the defaults that would ship without a trial, or because every trial failed."""
    doubtful = [study for study in studies if not (study.problem.is_proven or study.best())]
    for study in doubtful:
        for trial in study.trials.values():
            if trial.failure and trial.variant == study.space.default:
                tried = f"none of the {len(study.trials)} variants tried works, and "
                raise _refusal(study, trial.failure, tried if len(study.trials) > 1 else "")
    if not doubtful:
        return
    if not host().runs(isa, compiler.architecture):
        names = ", ".join(dict.fromkeys(study.problem.op for study in doubtful))
        _log.warning("warning: this machine cannot run %s, so nothing has verified %s", isa.name, names)
        return
    with ProcessRunner(compiler, isa) as runner:
        for study in doubtful:
            if failure := runner.verify(study.problem, study.threads, study.space.default):
                raise _refusal(study, failure)


def _refusal(study: Study, failure: Failure, preamble: str = "") -> InputError:
    problem = study.problem
    return InputError(
        f"{problem.entry()['op']}, {study.title}: {preamble}the default variant "
        f"({problem.describe(study.space.default)}) {_VERBS[failure.cause]}: {failure.detail}"
    )
