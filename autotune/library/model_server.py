"""The child process of model_process.py: it loads a library, and runs its model as it is told."""

import sys
from collections.abc import Container, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from autotune.library.distance import relative_error
from autotune.library.loading import load
from autotune.ops import Array

_RUNS = 5
_MOST_OUTPUTS = 3  # of a step


class _Server:
    def __init__(self, library: Path) -> None:
        self._kernels = load(library)
        self._module = sys.modules[f"{self._kernels.__name__}._model"]
        self._model: Any = None

    def pack(self, thread_counts: Sequence[int]) -> None:
        self._module.pack(thread_counts)

    def start(self, feed: Mapping[str, Array], threads: int) -> None:
        """Begins a run that goes step by step."""
        self._kernels.set_num_threads(threads)
        self._model = self._model or self._kernels.Model()
        self._call, ffi = self._module.Run(self._model.instance(), feed, None), self._module.ffi
        self._state = ffi.new("int64_t *", -1), ffi.new("void *[]", _MOST_OUTPUTS), ffi.new("int64_t **")

    def stop_at(self, stops: Container[int], symbols: int) -> None:
        self._stops, self._symbols = stops, symbols

    def advance(self) -> tuple[int, list[int]]:
        """Runs until one of the stops is done, and gives it, or -1 at the end; and the symbols' values."""
        index, _, sizes = self._state
        call, step = self._call, self._module.lib.tuned_instance_step
        while True:
            self._module.check(step(*call.arguments, *self._state))
            if index[0] < 0 or index[0] in self._stops:
                return index[0], list(sizes[0][0 : self._symbols])

    def written(self, output: int, dtype: str, shape: Sequence[int], strides: Sequence[int]) -> Array:
        size = np.dtype(dtype).itemsize
        if 0 in shape:
            return np.empty(shape, dtype)
        span = 1 + sum((count - 1) * stride for count, stride in zip(shape, strides, strict=True))
        memory = self._module.ffi.buffer(self._state[1][output], span * size)
        return np.ndarray(shape, dtype, memory, 0, [stride * size for stride in strides]).copy()

    def outputs(self) -> Any:
        return self._call.results()

    def profile(self, feed: Mapping[str, Array], threads: int) -> list[float] | None:
        self._kernels.set_num_threads(threads)
        if self._kernels.get_num_threads() != threads:
            return None
        return [step.seconds for step in self._model.profile(feed, runs=_RUNS)]

    def distance(self, source: Path, feeds: Sequence[Mapping[str, Array]]) -> float:
        """From ONNX Runtime's answers, without its optimizations."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
        return max(relative_error(self._model.run(feed), session.run(None, dict(feed))) for feed in feeds)


def _serve(library: Path, connection: Connection) -> None:
    server = _Server(library)
    while True:
        method, arguments = connection.recv()
        try:
            connection.send((getattr(server, method)(*arguments), None))
        except (ValueError, MemoryError) as error:
            connection.send((None, str(error)))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), Connection(int(sys.argv[2])))
