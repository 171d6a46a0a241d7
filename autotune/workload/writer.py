"""Problems as the text of a workload file."""

from collections.abc import Mapping

from autotune.ops import Problem
from autotune.runtime._workloads import entry_text


def workload_text(name: str, counts: Mapping[Problem, int]) -> str:
    entries = (entry_text(problem.entry() | {"count": count}) for problem, count in counts.items())
    return f'name = "{name}"\n' + "".join(entries)
