"""The class that an entry's `op = "FILE.py:CLASS"` names, and every call into it."""

import ast
import dataclasses
import os
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from autotune.codegen.blame import blame, shown
from autotune.codegen.render import digest
from autotune.core.op import SCRATCH_MARK, Op
from autotune.ops.custom.loading import Loaded, load, read
from autotune.util.errors import InputError

_METHODS = ("inputs", "output", "variants", "reference")
_WORKLOAD_WORDS = ("op", "count", "sweep")


class ContractError(Exception):
    """A method of the user's gave something that it must not. The message follows the method's name."""


def names_a_file(op: str) -> bool:
    return ".py:" in op or op.rstrip().endswith(".py")


@dataclass(frozen=True)
class Definition:
    op: str  # as the workload has it: the same on every machine
    folder: Path = dataclasses.field(compare=False)  # the workload's
    path: Path
    text: bytes = dataclasses.field(repr=False)

    @classmethod
    def find(cls, op: str, folder: Path) -> "Definition":
        """A relative file is looked for in `folder`."""
        file, _, name = (part.strip() for part in (op if ".py:" in op else f"{op}:").rpartition(":"))
        if "\0" in file:
            raise InputError(f"{file!r} is no file's name")
        path = Path(os.path.realpath(folder / file))
        definition = cls(f"{os.path.normpath(file)}:{name}", folder.absolute(), path, read(path))
        definition._check()
        return definition

    def __reduce__(self) -> tuple[Any, ...]:
        return Definition, (self.op, self.folder, self.path, self.text)

    @property
    def class_name(self) -> str:
        return self.op.rpartition(":")[2]

    @cached_property
    def _loaded(self) -> Loaded:
        return load(self.path, self.text)

    @cached_property
    def family(self) -> Any:
        names = vars(self._loaded.module)
        ops = [name for name, x in names.items() if isinstance(x, type) and issubclass(x, Op) and x is not Op]
        if self.class_name not in ops:
            wanted = f"no subclass of autotune.Op named {self.class_name!r}"
            others = f"; it has {', '.join(ops)}" if ops else ""
            fault = f"has {wanted}" if self.class_name else "needs a class after it, as in FILE.py:CLASS"
            raise InputError(f"{shown(self.path)} {fault}{others}")
        return names[self.class_name]

    @property
    def files(self) -> list[Path]:
        return list(self._loaded.texts)

    @property
    def fingerprint(self) -> str:
        return digest(*(text.hex() for text in self._loaded.texts.values()))

    @property
    def fields(self) -> list[dataclasses.Field[Any]]:
        return [field for field in dataclasses.fields(self.family) if field.init]

    @cached_property
    def annotations(self) -> dict[str, Any]:
        """Of each field, in the terms that the workload's reader checks."""
        hints = {field.name: field.type for field in self.fields}
        with suppress(Exception):  # names that only a type checker sees
            hints |= typing.get_type_hints(self.family)
        return {field.name: _readable(hints[field.name]) for field in self.fields}

    @cached_property
    def scratch_methods(self) -> list[str]:
        """Those that are marked with @autotune.scratch, here or in a base. There may be one."""
        members = [member for base in self.family.__mro__ for member in vars(base).items()]
        return sorted({name for name, x in members if getattr(x, SCRATCH_MARK, None) is True})

    def file_of(self, attribute: str) -> Path:
        """That of the class which sets the attribute: it may be a base from a module beside this one."""
        owner = next((base for base in self.family.__mro__ if attribute in vars(base)), self.family)
        ending = f"/{owner.__module__.replace('.', '/')}.py"
        return next((file for file in self.files if str(file).endswith(ending)), self.path)

    @contextmanager
    def calling(self, attribute: str = "") -> Iterator[None]:
        """Whatever goes wrong inside becomes bad input that names the user's file and line."""
        try:
            yield
        except ContractError as error:
            subject = f"{self.class_name}.{attribute}".rstrip(".")
            raise InputError(f"{self._place(attribute)}: {subject} {error}") from None
        except (InputError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            raise InputError(blame(error, self.files, self._place(attribute))) from None

    def _place(self, attribute: str) -> str:
        """The line that defines the attribute, or else the class."""
        place = shown(self.path)
        for node in ast.walk(ast.parse(self.text)):
            if isinstance(node, ast.ClassDef) and node.name == self.class_name:
                lines = [member.lineno for member in node.body if attribute in _defined_by(member)]
                place = f"{shown(self.path)}:{[node.lineno, *lines][-1]}"
        return place

    def _check(self) -> None:
        family = self.family
        with self.calling():
            if not dataclasses.is_dataclass(family):
                raise ContractError("is no dataclass; put @dataclass above it")
            for field in self.fields:
                if field.name in (*_METHODS, *_WORKLOAD_WORDS):
                    user = "Op" if field.name in _METHODS else "every workload entry"
                    raise ContractError(f'has a field "{field.name}", a name that {user} uses; rename it')
            for method in _METHODS:
                if getattr(family, method, None) is getattr(Op, method, None):
                    raise ContractError(f"lacks the method {method}()")
            if len(self.scratch_methods) > 1:
                marked = " and ".join(self.scratch_methods)
                raise ContractError(f"has @autotune.scratch on {marked}; ask for one array that holds all")


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef):
        return [statement.name]
    targets = getattr(statement, "targets", [getattr(statement, "target", None)])
    return [target.id for target in targets if isinstance(target, ast.Name)]


def _readable(annotation: Any) -> Any:
    """What the reader cannot check is passed on as the workload has it."""
    origin = typing.get_origin(annotation) or annotation
    arguments = tuple(item if item is ... else _readable(item) for item in typing.get_args(annotation))
    if origin in (bool, int, float, str, types.NoneType, typing.Literal):
        return annotation
    if origin in (types.UnionType, typing.Union):
        return typing.Union[arguments]  # noqa: UP007
    if origin is list:
        return types.GenericAlias(list, arguments or Any)
    if origin is tuple and arguments:
        return types.GenericAlias(tuple, arguments)
    if origin in (tuple, Sequence):
        return types.GenericAlias(tuple, (*(arguments or [Any]), ...))
    return types.GenericAlias(dict, arguments or (str, Any)) if origin in (dict, Mapping) else Any
