"""The thread pool: its size, its manners, and several callers at once."""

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
