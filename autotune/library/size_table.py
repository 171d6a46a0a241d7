"""Compiles symbolic sizes into instructions on a table, as templates/runtime/model/sizes.h runs them."""

from collections.abc import Sequence
from functools import reduce

from autotune.graph.sizes import Atom, Size, atoms_in, terms_of

_INT64_MAX = 2**63 - 1


class SizeTable:
    """The symbols come first. Block 0 works out all that is not late, and each block its late sizes."""

    def __init__(self, symbols: Sequence[Atom], numbers: Sequence[int]) -> None:
        self.numbers = list(numbers)
        self.early: list[str] = []
        self.late: list[str] = []
        self.reads_late = False  # since the block began
        self._symbols = {symbol: slot for slot, symbol in enumerate(symbols)}
        self._late_slots = {slot for symbol, slot in self._symbols.items() if symbol.is_late}
        self._slots: dict[object, int] = {}  # of constants, of atoms, and of instructions by their text
        self._in_block: set[object] = set()

    def begin_block(self) -> None:
        self.late, self.reads_late, self._in_block = [], False, set()

    def symbol(self, symbol: Atom) -> int:
        return self._symbols[symbol]

    def slot(self, size: Size) -> int:
        for atom in atoms_in([size], self._is_worked_out):
            self._slots[atom] = (
                self._symbols[atom]
                if atom.op == "symbol"
                else self._instruction(atom.op, *map(self._sum, atom.operands))
            )
            self._in_block.add(atom)
        self.reads_late |= (slot := self._sum(size)) in self._late_slots
        return slot

    def copy(self, size: Size) -> int:
        """A slot that keeps what the size is when the block starts."""
        return self._instruction("add", self.slot(size), self._constant(0))

    def preset(self, symbol: Atom, size: Size) -> None:
        """Gives a late symbol a value for the time before a run."""
        self.early.append(self._text("add", self._symbols[symbol], self.slot(size), self._constant(0)))

    def _is_worked_out(self, atom: Atom) -> bool:
        return atom in (self._in_block if atom.is_late else self._slots)

    def _sum(self, size: Size) -> int:
        terms = []
        for monomial, factor in terms_of(size).items():
            factors = [self._slots[atom] for atom in monomial] + [self._constant(factor)] * (
                factor != 1 or not monomial
            )
            terms.append(reduce(lambda a, b: self._instruction("multiply", a, b), factors))
        return reduce(lambda a, b: self._instruction("add", a, b), terms or [self._constant(0)])

    def _constant(self, number: int) -> int:
        """One that is too large is cut to the largest, on which any further arithmetic overflows."""
        number = max(-_INT64_MAX, min(number, _INT64_MAX))
        if number not in self._slots:
            self._slots[number] = len(self.numbers)
            self.numbers.append(number)
        return self._slots[number]

    def _instruction(self, op: str, *operands: int) -> int:
        key, is_late = (op, operands), not self._late_slots.isdisjoint(operands)
        if key not in (self._in_block if is_late else self._slots):
            if key not in self._slots:
                self._slots[key] = len(self.numbers)
                self.numbers.append(0)
            (self.late if is_late else self.early).append(self._text(op, self._slots[key], *operands))
            self._in_block.add(key)
            self._late_slots.update([self._slots[key]] * is_late)
        return self._slots[key]

    @staticmethod
    def _text(op: str, *slots: int) -> str:
        return f"{{SIZE_{op.upper()}, {', '.join(map(str, [*slots, 0, 0][:4]))}}}"
