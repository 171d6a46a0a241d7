"""A library's name, which must serve as a Python package and as the prefix of C symbols."""

import keyword
import re
import unicodedata

from autotune.util.errors import InputError
from autotune.workload.values import spell

# Every library's own sources have api.h, and the prefixes at_ and AT_.
_RESERVED = ("api", "at")

MAX_LENGTH = 100  # with room for the prefixes and suffixes of file names


def name_from_stem(stem: str) -> str:
    unaccented = unicodedata.normalize("NFKD", stem).encode("ascii", "ignore").decode()
    name = "_".join(re.findall("[A-Za-z0-9]+", unaccented))[: MAX_LENGTH - len("kernels_")] or "kernels"
    return name if _is_valid(name) and name.lower() not in _RESERVED else f"kernels_{name}"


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
