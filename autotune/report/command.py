"""`autotune report`: which document, in which format, and where it goes."""

import os
import sys
from pathlib import Path

from autotune.core.manifest import REPORT_FILE
from autotune.report import export, pages
from autotune.report.comparison import compare
from autotune.report.folder import read_folder
from autotune.report.rows import rows_of
from autotune.util.errors import AutotuneError, InputError

COMPARISON_FILE = "comparison.html"
FORMATS = ("html", "csv", "json")


def report(
    library: Path, other: Path | None = None, *, format: str | None = None, output: Path | None = None
) -> None:
    """Without `output`, HTML goes to a file, whose path is printed, and the other formats are printed."""
    suffix = output.suffix[1:].lower() if output else ""
    form = (format or (suffix if suffix in FORMATS else "html")).strip().lower()
    if form not in FORMATS:
        raise InputError(f'--format is "{format}", expected html, csv or json')
    folder = read_folder(library)
    if other is None:
        for note in folder.notes:
            print(note, file=sys.stderr)
        rows = rows_of(folder)
        text = (
            pages.report_page(folder, rows)
            if form == "html"
            else export.write(form, export.report_table(rows))
        )
    else:
        pairs = compare(folder, second := read_folder(other))
        text = (
            pages.comparison_page(folder, second, pairs)
            if form == "html"
            else export.write(form, export.comparison_table(pairs))
        )
    if output is None and form == "html":
        output = library / REPORT_FILE if other is None else Path(COMPARISON_FILE)
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(text.encode())
    else:
        _save(output, text)
        print(output)


def write_report(library: Path) -> None:
    folder = read_folder(library)
    _save(library / REPORT_FILE, pages.report_page(folder, rows_of(folder)))


def _save(path: Path, text: str) -> None:
    """Through a draft, so that a failure leaves the old file whole."""
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"cannot write {path}: {cause}")
    target = path.resolve()
    is_device = target.exists() and not target.is_file()
    draft = path if is_device else target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.write_bytes(text.encode())
        if not is_device:
            draft.replace(target)
    except OSError as error:
        if not is_device and draft.exists():
            draft.unlink()
        raise AutotuneError(f"cannot write {path}: {error.strerror}; --output names another file") from None
