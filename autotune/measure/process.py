"""The parent's end of the measuring process."""

import multiprocessing
import os
import signal
import subprocess
import sys
from typing import Any

from autotune.errors import AutotuneError
from autotune.measure.results import CandidateError, Failure

# References are computed between timings, and a BLAS's idle threads would spin through them.
_ONE_BLAS_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Child:
    def __init__(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            # In a session of its own, Ctrl-C reaches the parent alone.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "autotune.measure.child", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=os.environ
                | _ONE_BLAS_THREAD
                | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return not self._connection.closed

    def ask(self, request: str, *arguments: Any, limit: float | None = None) -> Any:
        """Raises CandidateError if the child dies or takes more than `limit` seconds. It is then gone."""
        try:
            self._connection.send((request, arguments))
            if not self._connection.poll(limit):
                raise CandidateError(Failure("timeout", f"no answer within {limit:.3g} s"))
            succeeded, answer = self._connection.recv()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            self.close()
            cause = (
                f"killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
            )
            raise CandidateError(Failure("crash", cause)) from None
        except BaseException:
            self.close()  # or the answer to this request would be taken for that to the next
            raise
        if not succeeded:
            raise AutotuneError(f"cannot measure: {answer}")
        return answer

    def close(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.wait()
