"""A database's password is never repeated, wherever on the command line its URL lands."""

import pytest

from autotune.cli import commands

URL = "postgresql://me:s3cret@localhost/studies"


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", ["autotune", *arguments])
        with pytest.raises(SystemExit, match=r"^2$"):
            commands.main()
        assert not list(tmp_path.iterdir())
        return "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        [URL],
        ["tune", URL],
        ["tune", "default", URL],
        ["tune", "default", f"storage={URL}"],
        ["tune", f"--store={URL}"],
        ["tune", f"-s{URL}"],
        ["tune", "--storage=", URL],
        ["tune", "--out", URL],
        ["tune", "--name", "--storage", URL],
        ["tune", "--name", f"--storage={URL}"],
        ["tune", "--", "--storage", URL],
        ["tune", "me:s3cret@localhost/studies"],
        ["tune", "host=localhost password=s3cret"],
        ["tune", "postgresql://localhost/studies?password=s3cret"],
        ["report", URL],
    ],
)
def test_a_url_without_its_option_is_refused_unseen(refusal, arguments):
    said = refusal(*arguments)
    assert "--storage URL" in said and "s3cret" not in said


@pytest.mark.parametrize(
    "storage", [["--storage", URL], [f"--storage={URL}"], ["--retune", "--storage", URL]]
)
def test_with_its_option_it_passes(refusal, storage):
    assert "absent.toml" in refusal("tune", "absent.toml", *storage)
