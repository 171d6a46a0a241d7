"""Replaces a library's folder in one step, or its compiled files, with its user's files kept."""

import errno
import filecmp
import itertools
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cffi

from autotune.codegen.objects import write_files
from autotune.library import inventory
from autotune.library.inventory import MARKER
from autotune.util import staging
from autotune.util.errors import AutotuneError, InputError

_log = logging.getLogger(__name__)

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def reserved(folder: Path) -> Iterator[None]:
    """Keeps other runs from the folder. Fails before the tuning would, if no library can be written there."""
    real = _real(folder)
    with ExitStack() as stack:
        try:
            _check_is_replaceable(folder)
            real.parent.mkdir(parents=True, exist_ok=True)
            if not stack.enter_context(staging.locked(_beside(real, "lock"))):
                raise AutotuneError(
                    f"another run is tuning {folder}; wait for it, or choose another --out or --name"
                )
            staging.clear_abandoned(real.parent)
            staging.clear_abandoned(real)
            _end_halted_swap(real)
            tempfile.TemporaryFile(dir=real if real.exists() else real.parent).close()
        except OSError as error:
            raise InputError(f"cannot write {folder}: {error.strerror}; choose another --out") from None
        yield


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Keeps other runs from a library that exists. Fails before a build would, if it cannot be written."""
    real = _real(folder)
    # Where its parent is not ours to write, as with a mounted folder, no tuning of ours can replace it.
    lock = _beside(real, "lock") if os.access(real.parent, os.W_OK) else real / ".autotune-lock"
    with ExitStack() as stack:
        try:
            tempfile.TemporaryFile(dir=real).close()
            if not stack.enter_context(staging.locked(lock)):
                raise AutotuneError(f"another run is writing {folder}; wait for it")
        except OSError as error:
            raise InputError(f"cannot write {folder}: {error.strerror}; build a copy of it") from None
        yield


def renew_files(
    folder: Path, files: Mapping[str, str | bytes], drop_first: Sequence[Path], drop_last: Sequence[Path]
) -> None:
    """Writes them all aside, then renames them in their order, so a reader meets only whole files.

    The folder itself stays, since it may be a mount point or somebody's working directory.
    """
    try:
        with staging.folder(folder) as aside:

            def record(written: Mapping[str, Path]) -> None:
                (aside / MARKER).write_text(inventory.amended(folder, written))
                (aside / MARKER).replace(folder / MARKER)

            write_files(aside, files)
            for name in files:
                (folder / name).parent.mkdir(exist_ok=True)
            record({name: aside / name for name in files})
            for path in drop_first:
                path.unlink(missing_ok=True)
            for name in files:
                (aside / name).replace(folder / name)
            for path in set(drop_last) - {folder / name for name in files}:
                path.unlink()
            record({})
    except OSError as error:
        raise AutotuneError(f"cannot write {folder}: {error.strerror or error}") from None


def replace_folder(
    folder: Path, files: Mapping[str, str | bytes], finish: Callable[[Path], None] | None = None
) -> None:
    """No file is overwritten: a process that has the old library mapped keeps running."""
    real = _real(folder)
    try:
        with staging.folder(real.parent) as aside:
            new = aside / "new"
            write_files(new, files)
            if finish:
                finish(new)
            inventory.take(new)
            _check_is_replaceable(folder)
            if not (real / MARKER).exists():
                new.rename(real)
                return
            renamed = _keep_users_files(real, new)
            shutil.copymode(real, new)
            if not _exchange(new, real):
                _swap_in_two_steps(new, real)
    except (OSError, AutotuneError) as error:
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError):
            raise
        # What `finish` said of it would name the draft, which is gone.
        raise AutotuneError(
            f"cannot write {folder}: {cause.strerror or cause}; it is left as it was"
        ) from None
    for name, kept in renamed.items():
        _log.warning("warning: the new library replaces %s; your version is now %s", folder / name, kept.name)


def _real(folder: Path) -> Path:
    """A link to a library stays, and what it points at is replaced."""
    return Path(os.path.realpath(folder))


def _beside(folder: Path, purpose: str) -> Path:
    return folder.with_name(f".{folder.name}.autotune-{purpose}")


def _check_is_replaceable(folder: Path) -> None:
    if os.path.lexists(_real(folder)) and not (
        folder.is_dir() and ((folder / MARKER).exists() or not any(folder.iterdir()))
    ):
        raise InputError(
            f"{folder} exists and is no tuned library; move it, or choose another --out or --name"
        )


def _keep_users_files(old: Path, new: Path) -> dict[str, Path]:
    """Links them into the new folder, so they are there whenever a kill comes. Returns those renamed."""
    ours = inventory.ours(old)
    places, renamed = {".": new}, {}
    names = list(inventory.names_in(old))
    theirs = [Path(name) for name in names if name not in ours]
    needed = {part.as_posix() for path in theirs for part in (path, *path.parents)}
    for name in filter(needed.__contains__, names):
        source = old / name
        wanted = place = places[Path(name).parent.as_posix()] / source.name
        is_folder = source.is_dir() and not source.is_symlink()
        if (is_folder and place.is_dir()) or _are_equal_files(source, place):
            places[name] = place
            continue
        if os.path.lexists(wanted):
            spares = (f"{source.name}.yours{number if number > 1 else ''}" for number in itertools.count(1))
            spare = next(
                x for x in spares if not any(os.path.lexists(y.with_name(x)) for y in (source, wanted))
            )
            place = renamed[name] = wanted.with_name(spare)
        places[name] = place
        if is_folder:
            place.mkdir()
            shutil.copymode(source, place)
        else:
            _link_or_copy(source, place)
    return renamed


def _are_equal_files(source: Path, place: Path) -> bool:
    return not source.is_symlink() and place.is_file() and filecmp.cmp(source, place, shallow=False)


def _link_or_copy(source: Path, place: Path) -> None:
    try:
        os.link(source, place, follow_symlinks=False)
    except OSError:
        shutil.copy2(source, place, follow_symlinks=False)


def _exchange(a: Path, b: Path) -> bool:
    """False where the C library or the file system cannot do it."""
    ffi = cffi.FFI()
    ffi.cdef("int renameat2(int, const char *, int, const char *, unsigned);")
    renameat2 = getattr(ffi.dlopen(None), "renameat2", None)
    if renameat2 and renameat2(_AT_FDCWD, bytes(a), _AT_FDCWD, bytes(b), _RENAME_EXCHANGE) == 0:
        return True
    if renameat2 and ffi.errno not in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP, errno.EXDEV):
        raise OSError(ffi.errno, os.strerror(ffi.errno))
    return False


def _swap_in_two_steps(new: Path, folder: Path) -> None:
    """Between the steps the old library lies outside the draft, which is cleared away after a kill."""
    try:
        shutil.move(folder, _beside(folder, "old"))
        new.rename(folder)
    finally:
        _end_halted_swap(folder)


def _end_halted_swap(folder: Path) -> None:
    old = _beside(folder, "old")
    if not (old / MARKER).exists():
        return
    if (folder / MARKER).exists():
        with staging.folder(folder.parent) as trash:
            old.rename(trash / "old")
    else:
        old.rename(folder)
