"""What Linux says about this machine: its CPU, caches and the cores that we may use."""

import os
import platform
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from autotune.core.machine.isa import ISAS, Isa

_SYSTEM_ROOT = Path("/")


@dataclass(frozen=True)
class Caches:
    """Bytes of data cache that one core sees. The defaults stand in where Linux does not say."""

    l1: int = 32 << 10
    l2: int = 512 << 10
    l3: int = 8 << 20


@dataclass(frozen=True)
class Machine:
    cpu: str
    architecture: str
    features: frozenset[str]
    caches: Caches
    cores: int  # within the affinity mask and the cgroup quota

    def supports(self, isa: Isa) -> bool:
        return isa.architecture in (None, self.architecture) and self.features.issuperset(isa.features)

    def runs(self, isa: Isa, built_for: str) -> bool:
        """Even the portable ISA does not run here, if a compiler builds it for another architecture."""
        return self.supports(isa) and built_for == self.architecture

    @property
    def isas(self) -> list[Isa]:
        """Those that run here; the last is the best."""
        return [isa for isa in ISAS.values() if self.supports(isa)]


@dataclass(frozen=True)
class Target:
    """All that a search space and its default may depend on, besides the problem."""

    isa: Isa
    caches: Caches
    threads: int


@cache
def host() -> Machine:
    return read_machine(_SYSTEM_ROOT)


def read_machine(root: Path) -> Machine:
    first_cpu = _read(root / "proc/cpuinfo").split("\n\n")[0]
    info = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in first_cpu.split("\n"))}
    allowed = os.sched_getaffinity(0)
    return Machine(
        cpu=_cpu_name(info),
        architecture=platform.machine(),
        features=frozenset(info.get("flags", info.get("Features", "")).split()),
        caches=_caches(root / f"sys/devices/system/cpu/cpu{min(allowed)}/cache"),
        cores=min([len(allowed), *_quotas(root)]),
    )


def _cpu_name(info: dict[str, str]) -> str:
    # Cloud hosts give different CPUs one name, and Arm gives none, so the numbers go along.
    if "CPU part" in info:
        return f"Arm implementer {info.get('CPU implementer')}, part {info['CPU part']}"
    name = " ".join(info.get("model name", platform.machine()).split())
    return (
        f"{name} (family {info['cpu family']}, model {info.get('model')})" if "cpu family" in info else name
    )


def _caches(folder: Path) -> Caches:
    sizes = {}
    for index in folder.glob("index*"):
        level, size = _read(index / "level"), _read(index / "size")
        if _read(index / "type") != "Instruction" and level in ("1", "2", "3") and size[:-1].isdigit():
            sizes[f"l{level}"] = int(size[:-1]) << (20 if size.endswith("M") else 10)
    return Caches(**{level: size for level, size in sizes.items() if size})


def _quotas(root: Path) -> list[int]:
    """The whole CPUs that each enclosing cgroup allows, in either version of the hierarchy."""
    quotas = []
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        for group in (Path(path), *Path(path).parents):
            folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / str(group).lstrip("/")
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            words = [word for name in names for word in _read(folder / name).split()]
            if len(words) == 2 and words[0].isdigit():
                quotas.append(max(1, int(words[0]) // int(words[1])))
    return quotas


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
