"""Becomes a run's sitecustomize. It holds the run at the first audit event that matches $HOLD_AT."""

import os
import re
import sys
import time
from pathlib import Path


def _hold(event, arguments):
    if event in ("import", "open", "os.rename") and _MOMENT.search(f"{event} {arguments[0]} in {_COMMAND}"):
        os.close(os.open(_HELD, os.O_CREAT))
        while not _RELEASED.exists():
            time.sleep(0.01)


if "HOLD_AT" in os.environ:
    _MOMENT, _COMMAND = re.compile(os.environ["HOLD_AT"]), " ".join(sys.orig_argv[1:])
    _HELD, _RELEASED = Path("held").absolute(), Path("released").absolute()
    sys.addaudithook(_hold)
