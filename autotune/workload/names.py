"""A library's name, which must serve as a Python package and as the prefix of C symbols."""

import keyword
import re
import sys
import unicodedata

from autotune.util.errors import InputError
from autotune.workload.values import spell

# Every library's own sources have api.h, and the prefixes at_ and AT_.
_RESERVED = ("api", "at")

MAX_LENGTH = 100  # with room for the prefixes and suffixes of file names

_DEPENDENCIES = frozenset({"cffi", "numpy", "pycparser"})

# Modules that are built into Python, or that it, NumPy or a library loads. A package of such a name cannot
# be imported even from the front of sys.path, or breaks what needs the real one.
_ALWAYS_NEEDED = """
    abc array ast atexit base64 binascii bisect builtins cmath codecs collections contextlib contextvars
    copy copyreg ctypes dataclasses datetime dis encodings enum errno faulthandler fcntl fnmatch functools
    gc genericpath grp hashlib hmac importlib inspect io ipaddress itertools json keyword linecache marshal
    math ntpath numbers opcode operator os pathlib pickle platform posix posixpath pwd pyexpat random re
    reprlib runpy secrets select signal site stat struct sys syslog textwrap threading time token tokenize
    types typing unicodedata urllib warnings weakref zipimport zlib
"""
_ALWAYS_TAKEN = _DEPENDENCIES.union(_ALWAYS_NEEDED.split())


def name_from_stem(stem: str) -> str:
    unaccented = unicodedata.normalize("NFKD", stem).encode("ascii", "ignore").decode()
    name = "_".join(re.findall("[A-Za-z0-9]+", unaccented))[: MAX_LENGTH - len("kernels_")] or "kernels"
    return name if _is_valid(name) and name.lower() not in _RESERVED else f"kernels_{name}"


def importable_name(name: str) -> str:
    """For a library that is imported from its folder. Any name that can work there is kept."""
    return f"kernels_{name}" if name in _ALWAYS_TAKEN else name


def installable_name(name: str) -> str:
    """For a library in site-packages, which comes after all of Python's own modules."""
    return f"kernels_{name}" if name in sys.stdlib_module_names or name in _DEPENDENCIES else name


def check_name(name: str) -> None:
    if len(name) > MAX_LENGTH:
        raise InputError(f"the name has {len(name)} characters, but the limit is {MAX_LENGTH}")
    if name.lower() in _RESERVED:
        raise InputError(f"the name {spell(name)} is reserved; try {spell(name_from_stem(name))}")
    if not _is_valid(name):
        raise InputError(
            f"the name {spell(name)} is not an identifier in both C and Python; "
            f"try {spell(name_from_stem(name))}"
        )


def _is_valid(name: str) -> bool:
    return bool(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)) and not keyword.iskeyword(name)
