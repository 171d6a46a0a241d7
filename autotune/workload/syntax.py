"""Parses TOML, and names the causes of errors that an editor does not show."""

import re
import tomllib
import unicodedata
from typing import Any

from autotune.errors import InputError


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}{_cause(text, str(error))}") from None
    except RecursionError:
        raise InputError("lists or tables are nested too deeply") from None


def _cause(text: str, message: str) -> str:
    if re.search("\r(?!\n)", text):
        return "; a line ends in a lone carriage return, so save the file with LF or CRLF line ends"
    # Before Python 3.14, only the message holds the place.
    if not (place := re.search(r"at line (\d+), column (\d+)\)$", message)):
        return ""
    rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :]
    if rest.startswith("```"):
        return "; remove the Markdown fence"
    if not rest[:1].isascii():
        character = f"U+{ord(rest[0]):04X} {unicodedata.name(rest[0], '')}".strip()
        return f"; the character there is {character}, so retype it in ASCII"
    return ""
