"""Packs the weights of a new library's model for its winners, and times the model's steps."""

import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from autotune.library.binding import shared_object
from autotune.library.elf import Elf
from autotune.library.loading import load
from autotune.util import children
from autotune.util.errors import AutotuneError

_RUNS = 5


def pack_and_profile(
    library: Path, thread_counts: Sequence[int], timed: bool = True
) -> dict[int, list[float]]:
    """Returns each step's seconds by thread count. It uses a child process, as a library never unloads."""
    if Elf(shared_object(library)).architecture != platform.machine():
        return {}
    command = children.python(__name__, library.absolute(), _RUNS if timed else 0, *thread_counts)
    done = children.run(command, env=os.environ | children.import_paths() | {"PYTHONDONTWRITEBYTECODE": "1"})
    if done.returncode:
        said = done.stderr.strip().splitlines() or [children.ending(done.returncode)]
        raise AutotuneError(f"the model did not run: {said[-1]}")
    return msgspec.json.decode(done.stdout, type=dict[int, list[float]])


def sample_inputs(model: Any) -> dict[str, Any]:
    generator = np.random.default_rng(0)
    return {
        port.name: np.asarray(
            generator.standard_normal(port.shape)
            if port.dtype.kind == "f"
            else generator.integers(100, size=port.shape)
        ).astype(port.dtype)
        for port in model.inputs
    }


def _main(library: Path, runs: int, thread_counts: Sequence[int]) -> None:
    kernels = load(library)
    sys.modules[f"{kernels.__name__}._model"].pack(thread_counts)
    model, seconds = kernels.Model(), {}
    for count in thread_counts:
        kernels.set_num_threads(count)
        if runs and kernels.get_num_threads() == count:
            seconds[count] = [step.seconds for step in model.profile(sample_inputs(model), runs=runs)]
    sys.stdout.buffer.write(msgspec.json.encode(seconds))


if __name__ == "__main__":
    _main(Path(sys.argv[1]), int(sys.argv[2]), [*map(int, sys.argv[3:])])
