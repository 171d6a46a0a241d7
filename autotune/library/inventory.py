"""Which files of a library's folder are the tuner's, and which are its user's.

`make clean` runs this file on OUT, with no package installed, so it uses the standard library alone.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

MARKER = ".autotune-library"

_HEADING = "# autotune wrote these files, and replaces them when it tunes again. Yours are kept.\n"
_LINE = re.compile(r"^([0-9a-f]{64})  (.+)$", re.MULTILINE)  # as sha256sum has it

# What using a library leaves in it. It is out of date with the next library.
_BY_PRODUCTS = re.compile(r"bench\.json|model/packed\.bin|(.*/)?__pycache__(/[^/]*\.pyc)?")
# What a person might edit. The rest changes when other commands make it again.
_EDITABLE = re.compile(r".*\.[ch]|.*\.py|.*Makefile")


def take(folder: Path) -> None:
    """Marks the folder as a library, and all that it now holds as the tuner's."""
    files = [name for name in names_in(folder) if (folder / name).is_file()]
    (folder / MARKER).write_text(_listing({name: _checksum(folder / name) for name in files}))


def amended(folder: Path, written: Mapping[str, Path]) -> str:
    """The marker's text, once those files take those names. An edited file stays its user's."""
    listed = {name: checksum for name, checksum in _listed(folder).items() if (folder / name).exists()}
    return _listing(listed | {name: _checksum(path) for name, path in written.items()})


def may_be_edited(folder: Path, start: str) -> bool:
    """Whether the files whose names start so could be other than what the tuner wrote."""
    listed = {name: checksum for name, checksum in _listed(folder).items() if name.startswith(start)}
    return not listed or any(
        not (folder / name).is_file() or _checksum(folder / name) != checksum
        for name, checksum in listed.items()
    )


def ours(folder: Path) -> set[str]:
    """The tuner's own files and folders, as it wrote them. A folder of these may hold a user's files."""
    listed = _listed(folder)
    folders = {parent.as_posix() for name in listed for parent in Path(name).parents}

    def is_ours(name: str) -> bool:
        path = folder / name
        if path.is_symlink():
            return False
        if name == MARKER or _BY_PRODUCTS.fullmatch(name):
            return True
        if path.is_dir():
            return name in folders
        if name not in listed or not path.is_file():
            return False
        return not _EDITABLE.fullmatch(name) or _checksum(path) == listed[name]

    return set(filter(is_ours, names_in(folder)))


def names_in(folder: Path) -> Iterator[str]:
    """Every entry, each folder before its contents. Links are not followed."""
    for path in sorted(folder.iterdir()):
        yield path.name
        if path.is_dir() and not path.is_symlink():
            yield from (f"{path.name}/{name}" for name in names_in(path))


def remove(folder: Path) -> bool:
    """Deletes the tuner's files. Returns whether that was all; if not, the folder stays marked."""
    for name in sorted(ours(folder) - {MARKER}, reverse=True):
        if (folder / name).is_dir():
            with suppress(OSError):
                (folder / name).rmdir()
        else:
            (folder / name).unlink()
    if os.listdir(folder) != [MARKER]:
        return False
    (folder / MARKER).unlink()
    folder.rmdir()
    return True


def _listed(folder: Path) -> dict[str, str]:
    marker = folder / MARKER  # a copy may have lost it, as a hidden file
    text = marker.read_text(errors="replace") if marker.exists() else ""
    return {name: checksum for checksum, name in _LINE.findall(text)}


def _listing(checksums: Mapping[str, str]) -> str:
    return _HEADING + "".join(f"{checksum}  {name}\n" for name, checksum in sorted(checksums.items()))


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _clean(out: Path) -> None:
    for folder in sorted(marker.parent for marker in out.glob(f"*/{MARKER}")):
        # A link, or a copy under another name, is the user's doing.
        if not folder.is_symlink() and (folder / "lib" / f"lib{folder.name}.a").exists():
            print(f"Removed {folder}" + ("" if remove(folder) else ", except for your own files"))


if __name__ == "__main__":
    _clean(Path(sys.argv[1]))
