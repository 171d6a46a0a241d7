"""The public face of an op."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any

from autotune.core.machine import Isa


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
