"""Writes tests/release/v1.tar.xz: a user's project, as the first release left it.

    git worktree add ../release 4011b18
    PYTHONPATH=../release python tools/write_release_sample.py

It needs x86-64. The archive is written once: a later release gets a script and an archive of its own.
Two things differ from what the release wrote: report.html is left out for its size, and the project's
absolute path is replaced by "." in the two records that hold it.
"""

import json
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import autotune
from autotune.codegen.api import api_names
from autotune.ops import FUNCTIONS, expression

ARCHIVE = Path(__file__).parents[1] / "tests/release/v1.tar.xz"
RELEASE = Path(autotune.__file__).parents[1]

IMAGE = "shape = [1, 12, 12, 16]"
WORKLOAD = f"""\
kernel = [
  {{op = "matmul", m = 24, n = 40, k = 56, sweep.dtype = ["float32", "int8"]}},
  {{op = "linear", m = 7, n = 48, k = 64, sweep.dtype = ["float32", "int8"]}},
  {{op = "conv2d", {IMAGE}, out_channels = 16, kernel = 3, padding = 1, sweep.groups = [1, 16], \
sweep.dtype = ["float32", "int8"]}},
  {{op = "conv_transpose2d", {IMAGE}, out_channels = 8, kernel = 2, stride = 2}},
  {{sweep.op = ["max_pool2d", "avg_pool2d"], {IMAGE}, kernel = 2}},
  {{op = "mean", {IMAGE}, axis = [1, 2]}},
  {{sweep.op = ["batchnorm", "softmax", "exp", "quantize", "dequantize"], {IMAGE}}},
  {{op = "add", {IMAGE}, sweep.dtype = ["float32", "int8"]}},
  {{op = "elementwise", name = "gate", expr = "a * sigmoid(b)", {IMAGE}}},
  {{op = "examples/rmsnorm.py:RMSNorm", rows = 3, columns = 40}},
]
"""

MODEL = """
<ir_version: 10, opset_import: ["": 21]>
net (float[1, 4, 6, 6] image, uint8[1, 5] prior) => (float[1, 8, 6, 6] features, float[1, 5] scores)
<float scale = {0.25}, uint8 zero = {3}> {
  sums = Conv <pads = [1, 1, 1, 1]> (image, filters, bias)
  features = Relu (sums)
  pooled = GlobalAveragePool (features)
  flat = Flatten (pooled)
  logits = MatMul (flat, weight)
  shift = DequantizeLinear (prior, scale, zero)
  scores = Add (logits, shift)
}
"""


def write_model(path: Path) -> None:
    model, random = onnx.parser.parse_model(MODEL), np.random.default_rng(0)
    for name, shape in {"filters": (8, 4, 3, 3), "bias": (8,), "weight": (8, 5)}.items():
        model.graph.initializer.append(numpy_helper.from_array(random.standard_normal(shape, "f"), name))
    onnx.save(model, path)


def reserved_names() -> dict[str, list[str]]:
    """The names that the release refuses for an expression and for a user's op, besides Python's keywords."""
    words = {*expression._RESERVED, *api_names(), *FUNCTIONS, "where", "out"}
    words |= {word.removesuffix(suffix) for word in words for suffix in ("_plan", "_desc")}
    return {
        "expression": sorted(word for word in words if expression.function_name_fault(word)),
        "op": sorted(word for word in words if expression.function_name_fault(word, "_plan", "_desc")),
    }


def write_project(project: Path) -> None:
    shutil.copytree(RELEASE / "examples", project / "examples", ignore=shutil.ignore_patterns("__pycache__"))
    (project / "kernels.toml").write_text(WORKLOAD)
    (project / "reserved_names.json").write_text(json.dumps(reserved_names(), indent=1))
    write_model(project / "net.onnx")
    for source, budget in (("kernels.toml", 80), ("net.onnx", 10)):
        folder = autotune.tune(
            project / source, out=project / "generated", budget=budget, threads=1, isa="sse4"
        )
        (folder / "report.html").unlink()
    for record in (project / "generated/kernels/ops.json", project / "generated/net/model/model.json"):
        record.write_text(record.read_text().replace(str(project), "."))


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if "__pycache__" in member.name:
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        write_project(Path(scratch))
        archive.add(scratch, ".", filter=anonymous)
