"""Finds the line of a user's files that caused an error."""

import traceback
from collections.abc import Collection
from pathlib import Path

import jinja2


def shown(path: Path | str) -> str:
    """The path for a message: relative to the working folder, if it is inside that."""
    path, here = Path(path), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def blame(error: BaseException, files: Collection[Path], otherwise: str) -> str:
    """The error as "FILE:LINE: what", at its innermost frame in `files`, or else at `otherwise`."""
    names = set(map(str, files))
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError | jinja2.TemplateSyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
        names.add(error.filename)
        message = (error.msg if isinstance(error, SyntaxError) else error.message) or ""
    place = next((f"{shown(file)}:{line}" for file, line in reversed(places) if file in names), otherwise)
    return ": ".join(filter(None, (place, type(error).__name__, message)))
