"""The public face of an op."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, TypeVar

from autotune.core.machine import Isa

SCRATCH_MARK = "_autotune_scratch"

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Op:
    """A kernel of your own: subclass it as a dataclass whose fields are those of a workload entry.

    docs/templates.md has the whole contract. Three more methods are used if a subclass has them:
    `parallel_size()`, `flops()` and `test_inputs(generator)`. Any other name is free for a field.
    """

    name: str  # of the library's function; by default the class's, in lower case
    template: str | PathLike[str]  # Jinja C that defines kernel(), relative to the class's file
    tolerance: float  # relative for float32, in steps for integers; by default 1e-5

    # The right answer, from an array for each input. Subclasses name their own parameters.
    reference: Callable[..., Any]

    def inputs(self) -> Iterable[Any] | Mapping[str, Any]:
        """A list of operands, or a dict of them by name. Each is a shape, or (shape, dtype)."""
        raise NotImplementedError

    def output(self) -> Any:
        """A shape, or (shape, dtype)."""
        raise NotImplementedError

    def variants(self, isa: Isa) -> Iterable[Mapping[str, Any]]:
        """The values to expand the template with. The first is the default."""
        raise NotImplementedError


def scratch(method: _Method) -> _Method:
    """Marks an Op's method that takes a variant and gives the shape, or (shape, dtype), of scratch space.

    The kernel then gets such an array as its last parameter, and each thread has its own.
    It is a decorator, and not a method of a fixed name, because any such name may be a subclass's already.
    """
    setattr(method, SCRATCH_MARK, True)
    return method
