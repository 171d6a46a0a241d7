"""A template and the values that it is expanded with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from autotune.machine import Width

if TYPE_CHECKING:
    from autotune.codegen.user_template import UserTemplate


@dataclass(frozen=True)
class Body:
    """A user's part of a unit."""

    template: "UserTemplate"
    values: Mapping[str, Any]
    function: str  # that it must define
    prototype: str  # of that function


@dataclass(frozen=True)
class Unit:
    """One generated C file. It defines the record `symbol`, through which its code is reached."""

    template: str  # under templates/
    symbol: str
    record: str  # the C struct that the symbol is
    width: Width
    kernel: Any = None  # the frozen record that the template reads
    body: Body | None = field(default=None, compare=False)  # the symbol stands for it

    @property
    def path(self) -> str:
        """Within a library's src/."""
        return f"kernels/{self.symbol}.c"
