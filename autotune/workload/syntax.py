"""Parses TOML, and names the causes of errors that an editor does not show."""

import re
import tomllib
import unicodedata
from typing import Any

from autotune.util.errors import InputError

MAX_DEPTH = 32

_TOO_DEEP = f"lists or tables are nested more than {MAX_DEPTH} deep"
_TOO_LARGE = "a whole number is beyond the 64 bits that TOML allows"

# tomllib needs memory by the square of a dotted key's length. No expression has as many dots.
_ENDLESS_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){500}""")


def parse_toml(text: str) -> dict[str, Any]:
    if _ENDLESS_KEY.search(text):
        raise InputError(_TOO_DEEP)
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}{_cause(text, str(error))}") from None
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except ValueError:  # Python's own limit on digits
        raise InputError(_TOO_LARGE) from None
    _require_bounded(document, MAX_DEPTH)
    return document


def _require_bounded(value: Any, room: int) -> None:
    if isinstance(value, dict | list):
        if room < 0:
            raise InputError(_TOO_DEEP)
        for item in value.values() if isinstance(value, dict) else value:
            _require_bounded(item, room - 1)
    elif isinstance(value, int) and value.bit_length() > 1024:  # a smaller one is refused by its field's name
        raise InputError(_TOO_LARGE)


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
