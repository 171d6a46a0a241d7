"""The kinds of work that the summary has a row for. A problem may count in several."""

from collections.abc import Callable

from autotune.ops import Conv2d, Function, Linear, Matmul, Problem


def _large_gemm(problem: Problem) -> bool:
    if isinstance(problem, Matmul):
        return min(problem.m, problem.n, problem.k) > 32 and problem.m * problem.n * problem.k >= 128**3
    return isinstance(problem, Linear) and problem.m >= 128


GROUPS: dict[str, Callable[[Problem], bool]] = {
    "large matmul, linear from 128 rows": _large_gemm,
    "linear with 1 to 16 rows": lambda p: isinstance(p, Linear) and p.m <= 16,
    "matmul up to 32×32×32": lambda p: isinstance(p, Matmul) and max(p.m, p.n, p.k) <= 32,
    "dense convolutions": lambda p: isinstance(p, Conv2d) and p.groups == 1,
    "elementwise functions": lambda p: isinstance(p, Function),
    "all problems": lambda p: True,
}


def groups_of(problem: Problem) -> list[str]:
    return [name for name, admits in GROUPS.items() if admits(problem)]
