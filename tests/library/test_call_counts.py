"""The file that recording writes: it is a whole workload, whatever happens to it."""

import errno
import fcntl
import os

import pytest

from autotune.ops import Function
from autotune.runtime import _call_counts
from autotune.runtime._call_counts import CallCounts, NoPlaceError
from autotune.runtime._workloads import MAX_COUNT, entry_text
from autotune.workload import read_workload


@pytest.fixture
def file(tmp_path):
    return tmp_path / "calls.toml"


def add(call_counts, *sizes):
    for size in sizes:
        call_counts.add(f"{entry_text({'op': 'relu', 'shape': [size]})}count = ".encode())


def counts(file):
    return {problem.shape[0]: count for problem, count in read_workload(file).counts.items()}


def test_a_later_run_adds_to_the_counts_in_place(file):
    file.touch()  # as mktemp leaves it
    add(CallCounts(file), 1, *[2] * 9)
    size = file.stat().st_size
    add(CallCounts(file), 2, 1, 2)
    assert (counts(file), file.stat().st_size) == ({1: 2, 2: 11}, size)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n\n", '\nname = "mine"\n\n', 1),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("  ", "").rstrip(),
    ],
    ids=["named", "from Windows", "formatted"],
)
def test_an_edit_meanwhile_is_kept_and_loses_no_call(file, edit):
    add(call_counts := CallCounts(file), 1, 2)
    file.write_bytes(edited := edit(file.read_text()).encode())
    add(call_counts, 2, 3, 2)
    assert counts(file) == {1: 1, 2: 3, 3: 1}
    assert file.read_bytes().startswith(edited[:100])


def test_a_removed_file_starts_again(file):
    add(call_counts := CallCounts(file), 1, 2)
    file.unlink()
    add(call_counts, 2)
    assert counts(file) == {2: 1}


def test_no_entry_lies_in_two_pages(file):
    add(CallCounts(file), *range(1, 300))
    content = file.read_bytes()
    pages = [content[start : start + 4096] for start in range(0, len(content), 4096)]
    assert len(pages) > 3 and all(page.rstrip().endswith(b"# calls") for page in pages)
    assert counts(file) == dict.fromkeys(range(1, 300), 1)


def test_a_full_disk_leaves_the_file_as_it_was(file, monkeypatch):
    add(call_counts := CallCounts(file), 1)
    before, write = file.read_bytes(), os.pwrite

    def write_what_fits(descriptor, data, offset):
        if offset > len(before):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(descriptor, data[:20], offset)

    monkeypatch.setattr(os, "pwrite", write_what_fits)
    with pytest.raises(OSError, match="No space"):
        add(call_counts, 2)
    assert file.read_bytes() == before


def test_a_file_at_its_limit_takes_no_new_entry_but_counts_on(file, monkeypatch):
    monkeypatch.setattr(_call_counts, "MAX_ENTRIES", 2)
    add(call_counts := CallCounts(file), 1, 2)
    with pytest.raises(NoPlaceError, match="limit of 2 entries"):
        add(call_counts, 3)
    file.write_text(file.read_text().replace("1".ljust(16), str(MAX_COUNT), 1))
    add(call_counts, 1, 2)
    assert read_workload(file).counts == {Function("relu", (1,)): MAX_COUNT, Function("relu", (2,)): 2}


def test_a_lock_that_is_never_released_ends_the_wait(file, monkeypatch):
    monkeypatch.setattr(_call_counts, "_PATIENCE_SECONDS", 0)
    with file.open("w") as holder, pytest.raises(OSError, match="has been locked"):
        fcntl.flock(holder, fcntl.LOCK_EX)
        add(CallCounts(file), 1)


def test_a_pipe_is_refused_without_waiting_for_its_reader(file):
    os.mkfifo(file)
    with pytest.raises(OSError, match="not a regular file"):
        add(CallCounts(file), 1)
