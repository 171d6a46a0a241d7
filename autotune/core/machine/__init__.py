"""The CPU, its caches and usable cores, and the table of instruction sets."""

from autotune.core.machine.host import Caches, Machine, Target, host
from autotune.core.machine.isa import ISAS, Isa, Width

__all__ = ["ISAS", "Caches", "Isa", "Machine", "Target", "Width", "host"]
