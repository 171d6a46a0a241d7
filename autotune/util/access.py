"""Lets whoever could read a file read its replacement too."""

import logging
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_log = logging.getLogger(__name__)


def copy_access(pairs: Iterable[tuple[Path, Path]], place: Path) -> None:
    """Gives the second of each pair the first's owner, group, mode and ACL. A warning names `place`."""
    refused = set()
    for old, new in pairs:
        status = old.stat()
        try:
            os.chown(new, -1, status.st_gid)
        except OSError:
            refused.add(status.st_gid)
        shutil.copystat(old, new)
        os.utime(new)  # with the old date, make and Python would miss the change
        with suppress(OSError):  # only root may give a file away
            os.chown(new, status.st_uid, -1)
    for group in sorted(refused):
        _log.warning(
            "warning: %s loses its group, which you may not give to files; "
            "a member restores its access with `chgrp -R %d %s`",
            place,
            group,
            place,
        )
