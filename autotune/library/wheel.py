"""`autotune wheel`: packs the files that Python needs of a library as a wheel."""

import hashlib
import logging
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from autotune.codegen.objects import write_files
from autotune.codegen.render import render
from autotune.core.manifest import read_manifest
from autotune.library.binding import API_MODE_SUFFIX, shared_object
from autotune.library.elf import Elf
from autotune.library.model import PACKED_FILE, WEIGHTS_FILE
from autotune.library.tree import require_files
from autotune.util import children, staging
from autotune.util.errors import AutotuneError, InputError
from autotune.workload.names import installable_name

_log = logging.getLogger(__name__)

# The records and the report are left out, because they hold paths of the tuning machine.
_CONTENTS = ("[!.]*.py", "py.typed", WEIGHTS_FILE, PACKED_FILE)

_OLDEST_GLIBC = 17  # glibc 2.17 is the first that supports AArch64
_ALLOWED_IN_MANYLINUX = re.compile(r"(lib(c|m|pthread|dl|rt|gcc_s)|ld-linux-[\w-]+)\.so\.\d|GLIBC_2\.[\d.]+")


def write_wheel(library: Path, out: Path, version: str | None = None) -> Path:
    manifest = read_manifest(library)
    native = shared_object(library)
    tag = _tag(native)
    require_files(library / "__init__.py")
    if (library / WEIGHTS_FILE).parent.is_dir():
        require_files(library / WEIGHTS_FILE)
    paths = sorted({native, *(path for pattern in _CONTENTS for path in library.glob(pattern))})
    package = installable_name(manifest.name)
    if package != manifest.name:
        _log.warning(
            "warning: the package is called %s, as %s is another module's name", package, manifest.name
        )
    project = canonicalize_name(package).strip("-")
    version = _checked(version) if version is not None else _version_of(paths)
    info = f"{project.replace('-', '_')}-{version}.dist-info"
    metadata = {
        f"{info}/{name}": render(
            f"package/{name}.j2", project=project, version=version, tag=tag, library=manifest
        )
        for name in ("METADATA", "WHEEL")
    }
    try:
        with staging.folder(out) as staged:
            write_files(staged / "contents", metadata)
            for path in paths:
                copy = staged / "contents" / package / path.relative_to(library)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
            packed = _pack(staged / "contents", staged)
            return packed.replace(out / packed.name)
    except OSError as error:
        raise InputError(f"cannot write a wheel in {out}: {error.strerror}; choose another --out") from None


def _pack(contents: Path, out: Path) -> Path:
    done = children.run(children.python("wheel", "pack", contents, f"--dest-dir={out}"))
    if done.returncode:
        said = done.stderr.strip().splitlines() or [children.ending(done.returncode)]
        raise AutotuneError(f"cannot pack the wheel: {said[-1]}")
    return next(out.glob("*.whl"))


def _tag(native: Path) -> str:
    """The wheel's tag is read from the compiled code, which may have been built for another machine."""
    try:
        code = Elf(native)
        needs = [name for name in code.dynamic_strings() if re.search(r"\.so(\.|$)|^GLIBC_", name)]
    except AutotuneError:
        raise InputError(f"{native} is damaged; `autotune build` writes it again") from None
    minors = [int(name.split(".")[1]) for name in needs if name.startswith("GLIBC_2.")]
    is_manylinux = minors and all(map(_ALLOWED_IN_MANYLINUX.fullmatch, needs))
    system = f"manylinux_2_{max(_OLDEST_GLIBC, *minors)}" if is_manylinux else "linux"
    python = "cp311-abi3" if native.name.endswith(API_MODE_SUFFIX) else "py3-none"
    return f"{python}-{system}_{code.architecture}"


def _checked(version: str) -> str:
    try:
        return str(Version(version))
    except InvalidVersion:
        raise InputError(f"--version {version}: expected a version such as 1.2.0") from None


def _version_of(paths: Iterable[Path]) -> str:
    """A hash of the contents, because pip would skip a new tuning that had the installed version."""
    checksum = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: checksum)
    return str(Version(f"1.0+{checksum.hexdigest()[:8]}"))
