"""Users' files for the tests to start from."""

from autotune.workload import read_workload

PYTHON = """\
from dataclasses import dataclass

import numpy as np

import autotune


@dataclass
class Scale(autotune.Op):
    size: int
    factor: float = 2

    template = "scale.c.j2"

    def inputs(self):
        return [(self.size,)]

    def output(self):
        return (self.size,)

    def variants(self, isa):
        return [{"unroll": 1}, {"unroll": 2}]

    def reference(self, x):
        return x * self.factor
"""

TEMPLATE = """\
static void kernel(const float *x, float *out) {
  for (size_t i = 0; i < {{ size }}; i++) out[i] = x[i] * {{ factor | c }};
}
"""

WORKLOAD = '[[kernel]]\nop = "scale.py:Scale"\nsize = 64\n'


def project(folder, python=PYTHON, template=TEMPLATE, workload=WORKLOAD, others=None):
    """The path of its workload."""
    files = {"scale.py": python, "scale.c.j2": template, "mine.toml": workload, **(others or {})}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "mine.toml"


def problem_of(folder, **files):
    [problem] = read_workload(project(folder, **files)).counts
    return problem


def edited(old, new, text=PYTHON):
    assert old in text
    return text.replace(old, new, 1)


def with_variants(variants):
    return edited('[{"unroll": 1}, {"unroll": 2}]', variants)
