"""Whoever could read a library can read the one that replaces it."""

import errno
import os
import shutil
import stat
import struct

import pytest

from autotune.library import inventory
from autotune.library.folder import replace_files, replace_folder
from autotune.util.streams import replace_file

OLD = {"__init__.py": "old", "lib/native_1.so": "old", "report.html": "old"}
NEW = {"__init__.py": "new", "lib/native_2.so": "new", "report.html": "new", "more/file": "new"}

IS_ROOT = os.geteuid() == 0
OWNER = 4321 if IS_ROOT else os.geteuid()
GROUP = 4322 if IS_ROOT else next((group for group in os.getgroups() if group != os.getegid()), None)
needs_a_group = pytest.mark.only_if(GROUP is not None, reason="needs a second group")

# Linux's form of "user::rwx user:4323:r-x group::r-x mask::r-x other::---".
ENTRIES = (1, 7, -1), (2, 5, 4323), (4, 5, -1), (16, 5, -1), (32, 0, -1)
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ENTRIES)

WRITERS = {
    "tune": lambda path: replace_folder(path, NEW),
    "build": lambda path: replace_files(path, NEW, [], [path / "lib/native_1.so"]),
    "report": lambda path: replace_file(path / "report.html", b"new"),
}
writers = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)


def entries(path):
    return [path, *(path / name for name in inventory.names_in(path))]


def access(path):
    status = path.stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


@pytest.fixture
def path(tmp_path):
    replace_folder(tmp_path / "k", OLD)
    return tmp_path / "k"


@needs_a_group
@writers
def test_the_owner_the_group_and_the_modes_stay(path, write):
    folders, files = (OWNER, GROUP, 0o2750), (OWNER, GROUP, 0o640)
    for entry in entries(path):
        shutil.chown(entry, OWNER, GROUP)
        entry.chmod((folders if entry.is_dir() else files)[2])
        os.utime(entry, (0, 0))
    write(path)
    assert {(entry.is_dir(), access(entry)) for entry in entries(path)} == {(True, folders), (False, files)}
    assert (path / "report.html").stat().st_mtime > 0


@writers
def test_an_acl_stays(path, write):
    for entry in entries(path):
        os.setxattr(entry, "system.posix_acl_access", ACL)
    write(path)
    assert {os.getxattr(entry, "system.posix_acl_access") for entry in entries(path)} == {ACL}


def test_a_users_private_files_stay_private_and_do_not_hide_the_new_ones(path):
    (path / "secrets").mkdir(mode=0o700)
    (path / "lib/native_2.so").touch(mode=0o600)
    replace_folder(path, NEW)
    assert [access(path / name)[2] for name in ("secrets", "lib/native_2.so.yours")] == [0o700, 0o600]
    assert access(path / "lib/native_2.so") == access(path / "__init__.py")


def test_a_group_that_cannot_be_kept_is_reported_once(path, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(errno.EPERM, "not a member")

    monkeypatch.setattr(os, "chown", refuse)
    replace_folder(path, NEW)
    assert caplog.text.count(f"chgrp -R {path.stat().st_gid} {path}") == 1
    assert (path / "report.html").read_text() == "new"
