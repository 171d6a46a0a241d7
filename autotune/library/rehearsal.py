"""Runs a new library's model once: that packs its weights for the winners, and times its steps."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from autotune import children
from autotune.errors import AutotuneError
from autotune.library.loading import load

_RUNS = 5


def rehearse(library: Path, thread_counts: Sequence[int]) -> dict[int, list[float]]:
    """The seconds of each step, by thread count. A process of its own keeps the library out of ours."""
    command = [sys.executable, "-B", "-m", __name__, str(library), *map(str, thread_counts)]
    done = children.run(command)
    if done.returncode:
        said = done.stderr.strip().splitlines()
        raise AutotuneError(
            f"the model did not run: {said[-1] if said else children.ending(done.returncode)}"
        )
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


def _main(library: Path, thread_counts: Sequence[int]) -> None:
    kernels = load(library)
    sys.modules[f"{kernels.__name__}._model"].pack(thread_counts)
    model, seconds = kernels.Model(), {}
    for count in thread_counts:
        kernels.set_num_threads(count)
        if kernels.get_num_threads() == count:
            seconds[count] = [step.seconds for step in model.profile(sample_inputs(model), runs=_RUNS)]
    sys.stdout.buffer.write(msgspec.json.encode(seconds))


if __name__ == "__main__":
    _main(Path(sys.argv[1]), [*map(int, sys.argv[2:])])
