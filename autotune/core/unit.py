"""A template and the values that it is expanded with."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from autotune.core.machine import Width

if TYPE_CHECKING:
    from autotune.codegen.user_template import Body


@dataclass(frozen=True)
class Unit:
    """One generated C file. It defines the record `symbol`, through which its code is reached."""

    template: str  # under templates/
    symbol: str
    record: str  # the C struct that the symbol is
    width: Width
    kernel: Any = None  # the frozen record that the template reads
    body: "Body | None" = field(default=None, compare=False)  # a user's part, for which the symbol stands

    @property
    def path(self) -> str:
        """Within a library's src/."""
        return f"kernels/{self.symbol}.c"
