"""Where the command starts. It imports next to nothing before it can take a Ctrl-C."""

import sys

from autotune.util import interrupts
from autotune.util.streams import say


def main() -> None:
    try:
        if sys.argv[1:2] == ["tune"]:
            interrupts.defer()
        from autotune.cli import commands

        commands.main()
    except KeyboardInterrupt:
        sys.exit(interrupts.STATUS)
    finally:
        interrupts.ignore()  # Python's own ending would answer with a traceback
        if interrupts.insisted():  # whatever came of it: within an import, it can be an ImportError
            say("autotune: quit; the stored trials are kept")
            sys.exit(interrupts.STATUS)


if __name__ == "__main__":
    main()
