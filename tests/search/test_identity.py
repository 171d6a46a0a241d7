"""What starts a new study, and what the new one inherits."""

from dataclasses import dataclass, replace

import pytest

from autotune.codegen import Compiler
from autotune.core.machine import ISAS, Caches, Machine, Target
from autotune.core.space import Space, choices
from autotune.search import Setup, Study, open_store
from autotune.search.records import Trial
from tests.search.fakes import Blocked, FakeRunner, search

MACHINE = Machine("Zen", "x86_64", frozenset(), Caches(), 8)
GCC = Compiler("cc", "cc (Debian 12.2.0-14) 12.2.0", "x86_64-linux-gnu")


class Edited(Blocked):
    def fingerprint(self):
        return "another template"


@dataclass(frozen=True)
class Reshaped(Blocked):
    """Has lost a parameter and some values, and gained a parameter."""

    def space(self, target):
        groups = choices(mr=(2, 7), nv=(2, 3), kc=(64,), mc=(48, 96), pack=(False, True), order=("ij", "ji"))
        return Space({name: value for group in groups for name, value in group[0].items()}, [groups])

    def seconds(self, variant):
        return super().seconds({"unroll": 1, **variant})


def name(folder, machine=MACHINE, compiler=GCC, isa="avx2", threads=1, weights_in="l2", problem=Blocked):
    setup = Setup.of(machine, compiler, weights_in)
    with open_store(folder) as store:
        return Study(store, problem(), Target(ISAS[isa], machine.caches, threads), setup=setup).name


@pytest.mark.parametrize(
    "change",
    [
        {"machine": replace(MACHINE, cpu="Skylake")},
        {"machine": replace(MACHINE, caches=Caches(l3=96 << 20))},
        {"compiler": replace(GCC, version="cc (Debian 14.2.0-19) 14.2.0")},
        {"compiler": replace(GCC, command="cc -O3")},
        {"isa": "sse4"},
        {"threads": 2},
        {"weights_in": "memory"},
        {"problem": Edited},
        {"problem": Reshaped},
    ],
)
def test_whatever_changes_a_timing_starts_a_new_study(tmp_path, change):
    assert name(tmp_path, **change) != name(tmp_path)


def test_neither_the_usable_cores_nor_the_compilers_name_does(tmp_path):
    gcc = replace(GCC, command="ccache /usr/bin/gcc", version=f"g{GCC.version}")
    assert name(tmp_path, replace(MACHINE, cores=1), gcc) == name(tmp_path)


@pytest.mark.parametrize(
    ("problem", "options"),
    [(Blocked(), {"setup": Setup(compiler=("gcc 13",))}), (Blocked(), {"retune": True}), (Edited(), {})],
)
def test_the_old_winner_is_tried_right_after_the_default(tmp_path, problem, options):
    (old,) = search(tmp_path, [Blocked()], 1)
    runner = FakeRunner(luck=lambda variant: 3)
    (new,) = search(tmp_path, [problem], 0.2, runner, **options)
    assert [variant for _, _, variant in runner.verified[:2]] == [old.space.default, old.winner()]
    assert all(trial.seconds > 2 * old.best().seconds for trial in new.trials.values())


def test_an_old_winner_is_moved_into_the_new_space(tmp_path):
    with open_store(tmp_path) as store:
        old = Study(store, Blocked(), Target(ISAS["avx2"], Caches(), 1))
        old.add(Trial({"mr": 5, "nv": 4, "kc": 256, "mc": 96, "unroll": 2, "pack": True}, "random", 1e-3))
        old.sync()
    (new,) = search(tmp_path, [Reshaped()], 0.2)
    assert new.history.winners == [{"mr": 7, "nv": 3, "kc": 64, "mc": 96, "pack": True, "order": "ij"}]
    assert all(trial.variant in new.space for trial in new.trials.values())
