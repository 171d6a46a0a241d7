"""Printing to a terminal or a log whose encoding is not UTF-8."""

import codecs
import io
import sys

_HANDLER = "autotune.lookalike"

# One character for each, so that a table's columns stay aligned.
_LOOKALIKES = dict(zip("→×÷µ–…·≈✗ᵀ", ">x/u-..~XT", strict=True))


def print_in_any_encoding() -> None:
    """Makes standard output and error print a stand-in for a character that their encoding lacks."""
    codecs.register_error(_HANDLER, _stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_HANDLER)


def _stand_in(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    if "\udc80" <= character <= "\udcff":  # a byte of a file's name, which Python could not decode
        return character.encode(errors="surrogateescape"), error.start + 1
    return _LOOKALIKES.get(character) or character.encode("unicode_escape").decode(), error.start + 1
