"""The thread pool: its size, its manners, and several callers at once."""

import os
import platform
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from autotune.codegen import Compiler
from autotune.codegen.render import TEMPLATES
from autotune.core.machine import host
from tests.tools import integers, needs_two_cores, normal, run, run_python

WORK = """
def tasks(): return set(os.listdir("/proc/self/task"))
def work(): return (k.matmul(a, a) == 300).all()
a, before = np.ones((300, 300), np.float32), tasks()
"""


def test_the_count_starts_at_the_largest_tuned_and_is_capped(library, k):
    assert run_python(library, "print(k.get_num_threads())") == str(min(2, host().cores))
    k.set_num_threads(10**12)
    assert k.get_num_threads() == min(host().cores, 256)
    with pytest.raises(ValueError, match="at least 1"):
        k.set_num_threads(0)


def test_affinity_caps_the_threads(library):
    pin = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    code = WORK + "print(work(), k.get_num_threads(), len(tasks() - before))"
    assert run_python(library, code, first=pin) == "True 1 0"


# Prints the count, whether the work was right, and for each new thread whether it may run on every CPU.
COUNT_AND_MASKS = """
def report():
    global before
    before, mine = tasks(), os.sched_getaffinity(0)
    k.set_num_threads(2)
    print(k.get_num_threads(), work(), [os.sched_getaffinity(int(x)) == cpus for x in tasks() - before])
    assert os.sched_getaffinity(0) == mine
"""
ALONE = "os.environ['OPENBLAS_NUM_THREADS'] = '1'; cpus = os.sched_getaffinity(0)"
PIN = "os.sched_setaffinity(0, [min(cpus)])"


@needs_two_cores
@pytest.mark.parametrize(
    "code",
    [
        f"threading.Thread(target=lambda: ({PIN}, report())).start()",
        f"threading.Thread(target=threading.Event().wait, daemon=True).start(); {PIN}; report()",
    ],
    ids=["another thread", "the main thread"],
)
def test_a_pinned_caller_changes_neither_the_count_nor_the_workers_cpus(library, code):
    assert run_python(library, WORK + COUNT_AND_MASKS + code, first=f"import threading; {ALONE}") == (
        "2 True [True]"
    )


@needs_two_cores
@pytest.mark.parametrize(
    ("before", "after", "printed"),
    [("bind()", "", "2 True [True]"), ("", "bind()", "2 True [True]"), (f"{PIN}; bind()", "", "1 True []")],
    ids=["before the import", "after it", "within a restriction"],
)
def test_openmp_may_pin_the_only_thread(library, before, after, printed):
    first = f"""
        import ctypes; {ALONE}
        def bind():
            ctypes.CDLL("libgomp.so.1", ctypes.RTLD_GLOBAL)
            assert os.sched_getaffinity(0) != cpus
        {before}
    """
    code, variables = f"{WORK}{COUNT_AND_MASKS}{after}\nreport()", os.environ | {"OMP_PROC_BIND": "true"}
    assert run_python(library, code, first=first, env=variables) == printed


@needs_two_cores
@pytest.mark.peers
@pytest.mark.parametrize("use", ["", "torch.ones(500, 500) @ torch.ones(500, 500)"])
def test_pytorch_may_pin_the_caller(library, use):
    pytest.importorskip("torch")
    code, variables = f"{WORK}{COUNT_AND_MASKS}report()", os.environ | {"OMP_PROC_BIND": "true"}
    assert run_python(library, code, first=f"{ALONE}; import torch; {use}", env=variables) == "2 True [True]"


@needs_two_cores
@pytest.mark.parametrize(
    "code",
    [
        "work()\nfor task in tasks(): os.sched_setaffinity(int(task), [min(cpus)])\nreport()",
        f"work()\nif os.fork(): os.wait()\nelse: {PIN}; report()",
    ],
    ids=["every thread", "a forked child"],
)
def test_a_process_that_is_restricted_later_keeps_to_its_cpus(library, code):
    assert run_python(library, WORK + COUNT_AND_MASKS + code, first=ALONE) == "1 True []"


@needs_two_cores
def test_a_thread_that_asks_for_the_count_undoes_no_change_of_it(k):
    done, counts = threading.Event(), set()

    def keep_asking():
        while not done.is_set():
            k.get_num_threads()

    with ThreadPoolExecutor(1) as other:
        other.submit(keep_asking)
        try:
            for _ in range(300):
                k.set_num_threads(2)
                k.set_num_threads(1)
                counts |= {k.get_num_threads(), k.get_num_threads()}
        finally:
            done.set()
    assert counts == {1}


@needs_two_cores
def test_a_plan_that_was_made_during_a_change_of_the_count_is_not_kept(k, monkeypatch):
    a, make = integers(301, 301), k.matmul._plans._make

    def make_and_be_overtaken(*key):
        plan = make(*key)
        k.set_num_threads(1)
        return plan

    with monkeypatch.context() as patch:
        patch.setattr(k.matmul._plans, "_make", make_and_be_overtaken)
        assert k.matmul.bind(a, a).variant["threads"] == 2
    assert "threads" not in k.matmul.bind(a, a).variant


@needs_two_cores
def test_idle_workers_sleep(library):
    code = """
import time
work()
(worker,) = tasks() - before
def asleep():
    time.sleep(0.01)
    return "State:\\tS" in open(f"/proc/self/task/{worker}/status").read()
print(any(asleep() for _ in range(3000)), all(asleep() for _ in range(10)), work())
"""
    assert run_python(library, WORK + code) == "True True True"


@needs_two_cores
def test_a_child_forked_during_a_call_gets_its_own_workers(library):
    code = """
import signal, threading
def keep_busy():
    while not done: work()
done = False
(busy := threading.Thread(target=keep_busy)).start()
for _ in range(10):
    work()
    if not os.fork():
        signal.alarm(60)
        before = tasks()
        os._exit(not (work() and len(tasks() - before) == 1))
    print(os.wait()[1], end="")
done = True
"""
    assert run_python(library, WORK + code) == "0" * 10


def test_many_threads_share_one_layer_from_its_first_call(k):
    weight, start = integers(150, 200), threading.Barrier(6)
    layer = k.Linear(weight)

    def caller(rows):
        x = integers(rows, 200)
        expected = x @ weight.T
        start.wait()
        return all(np.array_equal(layer(x), expected) for _ in range(200))

    with ThreadPoolExecutor(6) as callers:
        assert all(callers.map(caller, [1, 7, 64, 64, 129, 200]))


def test_calls_release_the_gil(k):
    a, ready, ran = integers(400, 400), threading.Event(), []
    call, interval = k.matmul.bind(a, a), sys.getswitchinterval()
    other = threading.Thread(target=lambda: ran.append(ready.wait()))
    sys.setswitchinterval(1000)  # the other thread now runs only if this one lets go
    try:
        other.start()
        ready.set()
        assert any(call() is not None and ran for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_call_gives_the_same_bytes_every_time(k):
    a, b = normal(130, 700), normal(700, 150)
    assert len({k.matmul(a, b).tobytes() for _ in range(50)}) == 1


def test_a_bound_call_outlives_a_change_of_threads(k):
    a = integers(200, 200)
    call = k.matmul.bind(a, a)
    k.set_num_threads(1)
    assert_array_equal(call(), a @ a)


def test_workers_follow_the_callers_floating_point_mode(library, tmp_path):
    header, shared = TEMPLATES / "simd/processor.h", tmp_path / "mode.so"
    source = tmp_path / "mode.c"
    source.write_text("int get(void) { return float_mode(); } void set(int mode) { set_float_mode(mode); }")
    Compiler.find().run(["-shared", "-fPIC", "-include", header, source, "-o", shared])
    flush = {"x86_64": 0x8040, "aarch64": 1 << 24}[platform.machine()]
    code = f"""
        x = np.full(1 << 21, 1e-20, np.float32)
        for wanted in (usual, usual | {flush}, usual):
            assert mode.get() == usual
            mode.set(wanted)
            print(*{{np.count_nonzero(k.square(x).view(np.uint32)) / x.size for _ in range(10)}}, end=" ")
            assert mode.get() == wanted
            mode.set(usual)
    """
    first = f"import ctypes; mode = ctypes.CDLL({str(shared)!r}); usual = mode.get()"
    assert run_python(library, code, first=first) == "1.0 0.0 1.0"


@pytest.fixture(scope="module")
def count_cores(tmp_path_factory):
    """A program that sees eight CPUs, and takes its working folder for the system's root."""
    folder = tmp_path_factory.mktemp("cores")
    (folder / "main.c").write_text("""
        #include "runtime/core/cores.c"
        int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
          CPU_ZERO_S(size, set);
          for (int cpu = 0; cpu < 8; cpu++) CPU_SET_S(cpu, size, set);
          return 0;
        }
        int main(void) { printf("%d", usable_cores()); }
    """)
    Compiler.find().run(
        ["-D_GNU_SOURCE", '-DSYSTEM_ROOT="."', f"-I{TEMPLATES}", "main.c", "-o", "main"], folder
    )
    return folder / "main"


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {}, 8),
        ("0::/", {"cpu.max": "400000 100000"}, 4),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 8),
        ("0::/a/b", {"a/b/cpu.max": "600000 100000", "a/cpu.max": "250000 100000"}, 2),
        ("0::/outside/the/container", {"cpu.max": "300000 100000"}, 3),
        (
            "5:cpuset:/\n4:cpu,cpuacct:/a",
            {"cpu/a/cpu.cfs_quota_us": "400", "cpu/a/cpu.cfs_period_us": "100"},
            4,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        ("nonsense", {}, 8),
    ],
)
def test_a_cgroup_quota_caps_the_cores(count_cores, tmp_path, groups, files, cores):
    tree = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in tree.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert run(count_cores, cwd=tmp_path) == str(cores)
