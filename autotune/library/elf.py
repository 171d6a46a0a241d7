"""Reads and edits ELF files, because a machine whose only compiler is Zig has no binutils."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from numpy.typing import NDArray

from autotune.util.errors import AutotuneError

_ARCHITECTURES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}

# pyelftools cannot write, so localize_hidden() edits these three tables in place.
_SECTION = np.dtype([("before", "V40"), ("link", "<u4"), ("info", "<u4"), ("after", "V16")])
_SYMBOL = np.dtype([("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("after", "V16")])
_RELOCATION = np.dtype([("before", "V12"), ("symbol", "<u4"), ("addend", "<i8")])

_LLVM_ADDRSIG = ("SHT_LLVM_ADDRSIG", 0x6FFF4C03)  # pyelftools gives the number of a type that it cannot name
_UNDEFINED, _COMMON, _HIDDEN = 0, 0xFFF2, 2
_BINDING, _TYPE = 0xF0, 0x0F  # masks of a symbol's info; a binding of zero is local


class Elf:
    """An object file or a shared object."""

    def __init__(self, path: Path) -> None:
        self.data = bytearray(path.read_bytes())
        try:
            self._file: Any = ELFFile(io.BytesIO(self.data))
            self._sections = list(self._file.iter_sections())
            self.architecture = _ARCHITECTURES[self._file["e_machine"]]
        except (ELFError, KeyError, ValueError, OverflowError):
            raise AutotuneError(f"{path} is not a complete ELF file for x86-64 or AArch64") from None

    def defined_globals(self) -> list[str]:
        return [
            symbol.name
            for symbol in self._file.get_section_by_name(".symtab").iter_symbols()
            if symbol["st_info"]["bind"] != "STB_LOCAL" and symbol["st_shndx"] != "SHN_UNDEF"
        ]

    def writable_variables(self) -> list[str]:
        """Those that all threads share. A thread-local one has another type than STT_OBJECT."""
        # Only the loader writes to .data.rel.ro, which holds constant pointers.
        places = {"SHN_COMMON"} | {
            index
            for index, section in enumerate(self._sections)
            if section["sh_flags"] & SH_FLAGS.SHF_WRITE and not section.name.startswith(".data.rel.ro")
        }
        return [
            symbol.name
            for symbol in self._file.get_section_by_name(".symtab").iter_symbols()
            if symbol["st_info"]["type"] in ("STT_OBJECT", "STT_COMMON") and symbol["st_shndx"] in places
        ]

    def dynamic_strings(self) -> list[str]:
        """The names of all that a shared object imports and exports: symbols, versions and libraries."""
        table = self._file.get_section_by_name(".dynstr")
        if table is None:
            raise AutotuneError("it is not a shared object")
        return str(table.data(), errors="replace").split("\0")

    def localize_hidden(self) -> None:
        """Does to `data` what `objcopy --localize-hidden` does."""
        symtab = self._file.get_section_index(".symtab")
        headers = np.frombuffer(self.data, _SECTION, len(self._sections), self._file["e_shoff"])
        symbols = self._table(symtab, _SYMBOL)
        is_hidden = symbols["other"] & 3 == _HIDDEN
        symbols["info"][is_hidden & ~np.isin(symbols["section"], (_UNDEFINED, _COMMON))] &= _TYPE

        # ELF wants the local symbols first, so sort them and update whatever refers to one by its number.
        is_global = symbols["info"] & _BINDING != 0
        order = np.argsort(is_global, kind="stable")
        symbols[:], renumbered = symbols[order], np.argsort(order)
        headers["info"][symtab] = np.count_nonzero(~is_global)
        for index in np.flatnonzero(headers["link"] == symtab).tolist():
            kind = self._sections[index]["sh_type"]
            if kind == "SHT_RELA":
                targets = self._table(index, _RELOCATION)["symbol"]
                targets[:] = renumbered[targets]
            elif kind == "SHT_GROUP":
                headers["info"][index] = renumbered[headers["info"][index]]
            elif kind in _LLVM_ADDRSIG:
                headers["link"][index] = 0  # tells the linker that this section's numbers are stale

    def _table(self, index: int, record: np.dtype[Any]) -> NDArray[Any]:
        section = self._sections[index]
        return np.frombuffer(self.data, record, section["sh_size"] // record.itemsize, section["sh_offset"])
