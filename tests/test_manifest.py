from pathlib import Path

import pytest

from autotune.core.machine import ISAS, host
from autotune.core.manifest import MANIFEST_FILE, encode_record, read_manifest
from autotune.search import manifest_of
from autotune.util.errors import InputError
from tests.search.fakes import listed, search


def test_a_manifest_reads_back_as_it_was_written(tmp_path: Path) -> None:
    studies = search(tmp_path / "store", [listed(default=100, a=50)], 5, threads=(1, 2))
    manifest = manifest_of("kernels", studies, host(), ISAS["avx2"], "cc 1.0")
    (tmp_path / MANIFEST_FILE).write_bytes(encode_record(manifest))
    assert read_manifest(tmp_path) == manifest
    assert manifest.thread_counts == list(manifest.machine.peaks) == [1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "is not a tuned library"),
        (b'{"format": 1, "na', "is damaged"),
        (b'{"format": 1, "name": "\xff"}', "is damaged"),
        (b'{"format": 1, "name": "k"}', "is damaged .*machine"),
        (b'{"format": 99, "kernels": 0}', "has format 99"),
    ],
)
def test_a_bad_manifest_gets_a_message(tmp_path: Path, content: bytes | None, message: str) -> None:
    if content is not None:
        (tmp_path / MANIFEST_FILE).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_manifest(tmp_path)


@pytest.mark.parametrize("given", [".", "kernels/report.html"])
def test_a_path_beside_a_library_points_to_it(tmp_path: Path, given: str) -> None:
    (tmp_path / "kernels").mkdir()
    for name in (MANIFEST_FILE, "report.html"):
        (tmp_path / "kernels" / name).touch()
    with pytest.raises(InputError, match=r"did you mean .*/kernels\?"):
        read_manifest(tmp_path / given)
