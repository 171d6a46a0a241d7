"""What the generated functions of a workload's own ops share: finding the entry that a call means."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._arrays import FLOAT32, Array, DType, Shape, as_one_of, as_operand
from ._native import c_shape, ffi
from ._options import c_string
from ._plans import Bound, Plan, Plans

Shapes: TypeAlias = tuple[Shape, ...]
DTypes: TypeAlias = tuple[DType, ...]


class Entry:
    def __init__(self, inputs: Sequence[tuple[Shape, str]], fields: Mapping[str, Any], words: str) -> None:
        self.shapes = tuple(shape for shape, _ in inputs)
        self.dtypes = tuple(np.dtype(dtype) for _, dtype in inputs)
        self.fields = fields  # by keyword
        self.words = words  # the same, for C


class Custom:
    _SHORT_PATH_ERRORS = (AttributeError, BufferError, TypeError, ValueError)

    def __init__(self, name: str, arguments: Sequence[str], entries: Sequence[Entry]) -> None:
        self.__name__, self._arguments, self._entries = name, arguments, entries
        self._dtypes = [tuple(dict.fromkeys(each)) for each in zip(*(e.dtypes for e in entries), strict=True)]
        self._by_shapes: dict[Shapes, list[Entry]] = {}
        for entry in entries:
            self._by_shapes.setdefault(entry.shapes, []).append(entry)
        self._plans = Plans(self._make_plan)
        self._by_call = Plans(self._plan_of_call)

    def __repr__(self) -> str:
        return f"<function {self.__name__}({', '.join(self._arguments)})>"

    def __reduce__(self) -> str:
        return self.__name__  # pickled by name and never copied, as any function is

    def _run(self, values: tuple[Any, ...], out: Any, fields: Mapping[str, Any]) -> Array:
        plan, inputs = self._prepare(values, fields)
        return plan.run(inputs, out)

    def _bind(self, values: tuple[Any, ...], out: Any, fields: Mapping[str, Any]) -> Bound:
        plan, inputs = self._prepare(values, fields)
        return plan.bind(inputs, out, values)

    def _prepare(self, values: tuple[Any, ...], fields: Mapping[str, Any]) -> tuple[Plan, dict[str, Array]]:
        inputs = {
            name: as_operand(name, value)
            if isinstance(value, int | float) and FLOAT32 in dtypes
            else as_one_of(name, value, dtypes)
            for name, value, dtypes in zip(self._arguments, values, self._dtypes, strict=True)
        }
        arrays = inputs.values()
        entry = self._entry(tuple([x.shape for x in arrays]), tuple([x.dtype for x in arrays]), fields)
        return self._plans[entry,], inputs

    def _plan_of_call(self, shapes: Shapes, dtypes: DTypes, *fields: tuple[str, Any]) -> Plan:
        return self._plans[self._entry(shapes, dtypes, dict(fields)),]

    def _entry(self, shapes: Shapes, dtypes: DTypes, fields: Mapping[str, Any]) -> Entry:
        name = self.__name__
        entries = self._by_shapes.get(shapes, [])
        for keyword, value in fields.items():
            if keyword not in self._entries[0].fields:
                known = ", ".join(["out", *self._entries[0].fields])
                raise TypeError(f"{name}() got the keyword {keyword!r}, expected one of {known}")
            entries = [entry for entry in entries if _equal(value, entry.fields[keyword])]
        typed = [entry for entry in entries if entry.dtypes == dtypes]
        if len(typed) == 1:
            return typed[0]
        if typed:
            keywords = [key for key, x in typed[0].fields.items() if any(e.fields[key] != x for e in typed)]
            choose = f"choose with {' and '.join(f'{key}=' for key in keywords)}"
            raise ValueError(f"{name} has several entries for these arrays; {choose}:{self._list(typed)}")
        if entries:
            expected = " or ".join(dict.fromkeys(self._spell(entry.dtypes) for entry in entries))
            raise TypeError(f"{name} got {self._spell(dtypes)}, but for these shapes expected {expected}")
        raise ValueError(
            f"{name} got {self._spell(shapes, fields)}, but runs only on its workload's entries:"
            f"{self._list(self._entries)}"
        )

    def _spell(self, facts: Sequence[object], fields: Mapping[str, Any] | None = None) -> str:
        arrays = [f"{name} {fact}" for name, fact in zip(self._arguments, facts, strict=True)]
        return ", ".join([*arrays, *(f"{key}={value!r}" for key, value in (fields or {}).items())])

    def _list(self, entries: Sequence[Entry]) -> str:
        return "".join(f"\n  {self._spell(entry.shapes, entry.fields)}" for entry in entries)

    def _make_plan(self, entry: Entry) -> Plan:
        return Plan(
            "custom",
            function=c_string("name", self.__name__),
            input_count=len(entry.shapes),
            inputs=ffi.new("tuned_shape[]", [c_shape(shape) for shape in entry.shapes]),
            fields=c_string("fields", entry.words),
        )


def _equal(given: Any, listed: Any) -> bool:
    is_sequence = isinstance(given, list | tuple) or bool(getattr(given, "ndim", 0))
    if isinstance(listed, list):
        return is_sequence and len(given) == len(listed) and all(map(_equal, given, listed))
    return not is_sequence and bool(given == listed)
