"""The little that a library needs of the binutils, which a machine without a system compiler lacks."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autotune.util.errors import AutotuneError

_IDENTITY = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_ARCHITECTURES = {62: "x86_64", 183: "aarch64"}


def _record(**fields: str) -> np.dtype[Any]:
    return np.dtype([(name, f"<{kind}") for name, kind in fields.items()])


_HEADER = _record(
    start="V18", machine="u2", before="V20", sections="u8", between="V12", count="u2", names="u2"
)
_SECTION = _record(
    name="u4", type="u4", placement="V16", offset="u8", size="u8", link="u4", info="u4", layout="V16"
)
_SYMBOL = _record(name="u4", info="u1", visibility="u1", section="u2", value="u8", size="u8")
_RELOCATION = _record(offset="u8", type="u4", symbol="u4", addend="i8")

_SYMTAB, _RELA, _DYNSYM, _GROUP, _LLVM_ADDRSIG = 2, 4, 11, 17, 0x6FFF4C03
_UNDEFINED, _COMMON, _HIDDEN = 0, 0xFFF2, 2
_BINDING, _TYPE = 0xF0, 0x0F  # in a symbol's info; a binding of zero is local


class Elf:
    """An object or a shared object. Its tables are views of `data`."""

    def __init__(self, path: Path) -> None:
        self.data = bytearray(path.read_bytes())
        try:
            if not self.data.startswith(_IDENTITY):
                raise ValueError
            header = np.frombuffer(self.data, _HEADER, 1)[0]
            self.architecture = _ARCHITECTURES[header["machine"]]
            self._sections = np.frombuffer(self.data, _SECTION, header["count"], header["sections"])
        except (ValueError, KeyError, OverflowError):
            raise AutotuneError(f"{path} is no whole ELF file for x86-64 or AArch64") from None

    def defined_globals(self) -> list[str]:
        table = self._index_of(_SYMTAB)
        names = self._strings_of(table)
        return [
            names[symbol["name"] :].partition(b"\0")[0].decode()
            for symbol in self._table(table, _SYMBOL)
            if symbol["info"] & _BINDING and symbol["section"] != _UNDEFINED
        ]

    def dynamic_strings(self) -> list[str]:
        """The names of all that a shared object imports and exports: symbols, versions and libraries."""
        return self._strings_of(self._index_of(_DYNSYM)).decode(errors="replace").split("\0")

    def localize_hidden(self) -> None:
        """As objcopy --localize-hidden. Local symbols must come first, so all are numbered anew."""
        table, sections = self._index_of(_SYMTAB), self._sections
        symbols = self._table(table, _SYMBOL)
        is_hidden = symbols["visibility"] & 3 == _HIDDEN
        symbols["info"][is_hidden & ~np.isin(symbols["section"], (_UNDEFINED, _COMMON))] &= _TYPE
        is_global = symbols["info"] & _BINDING != 0
        order = np.argsort(is_global, kind="stable")
        symbols[:], renumbered = symbols[order], np.argsort(order)
        sections["info"][table] = np.count_nonzero(~is_global)
        for index in np.flatnonzero(sections["link"] == table).tolist():
            if sections["type"][index] == _RELA:
                targets = self._table(index, _RELOCATION)["symbol"]
                targets[:] = renumbered[targets]
            elif sections["type"][index] == _GROUP:
                sections["info"][index] = renumbered[sections["info"][index]]
            elif sections["type"][index] == _LLVM_ADDRSIG:
                sections["link"][index] = 0  # which tells the linker that its numbers are stale

    def _index_of(self, kind: int) -> int:
        types: list[int] = self._sections["type"].tolist()
        return types.index(kind)

    def _table(self, index: int, record: np.dtype[Any]) -> NDArray[Any]:
        section = self._sections[index]
        return np.frombuffer(self.data, record, section["size"] // record.itemsize, section["offset"])

    def _strings_of(self, table: int) -> bytes:
        return self._table(self._sections["link"][table], np.dtype("u1")).tobytes()
