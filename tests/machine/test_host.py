import os
from pathlib import Path

import pytest

from autotune.core.machine import Caches, Machine
from autotune.core.machine.host import read_machine

CGROUPS = "sys/fs/cgroup"


@pytest.fixture(autouse=True)
def eight_cpus(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)))


def machine_with(root: Path, files: dict[str, str]) -> Machine:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return read_machine(root)


@pytest.mark.parametrize(
    ("group", "limits", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "400000 100000"}, 4),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "1600000 100000"}, 8),
        ("0::/pod/app", {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "300000 100000"}, 3),
        ("3:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_usable_cores_are_within_the_quota(
    tmp_path: Path, group: str, limits: dict[str, str], cores: int
) -> None:
    files = {f"{CGROUPS}/{name}": text for name, text in limits.items()}
    assert machine_with(tmp_path, files | {"proc/self/cgroup": group}).cores == cores


def test_data_caches_are_read_and_a_missing_level_has_its_default(tmp_path: Path) -> None:
    caches = [("1", "Data", "48K"), ("1", "Instruction", "32K"), ("2", "Unified", "2M")]
    files = {
        f"sys/devices/system/cpu/cpu0/cache/index{index}/{name}": text
        for index, cache in enumerate(caches)
        for name, text in zip(("level", "type", "size"), cache, strict=True)
    }
    assert machine_with(tmp_path, files).caches == Caches(l1=48 << 10, l2=2 << 20)


@pytest.mark.parametrize(
    ("architecture", "cpuinfo", "isas"),
    [
        ("x86_64", "flags\t: sse4_1 avx2 fma avx512f\n", ["portable", "sse4", "avx2"]),
        ("aarch64", "Features\t: fp asimd asimddp\nCPU part\t: 0xd0c\n", ["portable", "neon", "neondot"]),
        ("x86_64", "", ["portable"]),
    ],
)
def test_an_isa_needs_all_of_its_features(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, architecture: str, cpuinfo: str, isas: list[str]
) -> None:
    monkeypatch.setattr("platform.machine", lambda: architecture)
    assert [isa.name for isa in machine_with(tmp_path, {"proc/cpuinfo": cpuinfo}).isas] == isas
