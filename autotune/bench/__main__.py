"""Where the child process starts. Users run `autotune bench`."""

import sys
from pathlib import Path

from autotune.bench.child import serve

serve(Path(sys.argv[1]))
