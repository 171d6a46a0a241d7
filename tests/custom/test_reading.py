"""From a user's files to a problem: what is accepted, what is refused, and what counts as a change."""

import pickle
import sys

import numpy as np
import pytest

import autotune
from autotune.core.machine import ISAS
from autotune.ops import Matmul, Operand
from autotune.util.errors import InputError
from autotune.workload import problem_from_entry, read_workload
from tests.custom.tools import PYTHON, TEMPLATE, WORKLOAD, edited, problem_of, project, with_variants
from tests.tools import target

AVX2 = target(2, ISAS["avx2"])


def test_built_in_ops_are_ops_too():
    problem = Matmul(m=8, n=8, k=8)
    assert isinstance(problem, autotune.Op)
    assert [x.name for x in problem.inputs()] == ["a", "b"]
    assert next(problem.variants(target().isa)) == problem.default(target())


def test_an_entry_is_canonical_and_the_same_in_any_folder(tmp_path):
    again = '[[kernel]]\nop = " ./scale.py:Scale"\nsize = 64.0\nfactor = 2\n'
    [(problem, count)] = read_workload(project(tmp_path / "a", workload=WORKLOAD + again)).counts.items()
    assert (problem.entry(), count) == ({"op": "scale.py:Scale", "size": 64, "factor": 2.0}, 2)
    assert (
        problem == problem_from_entry(problem.entry(), tmp_path / "a") == pickle.loads(pickle.dumps(problem))
    )
    assert problem.fingerprint() == problem_of(tmp_path / "b").fingerprint()


@pytest.mark.parametrize(
    ("spelled", "expected"),
    [
        ("[(2, 3)]", Operand("x", (2, 3))),
        ("([np.int64(2)],)", Operand("x", (2,))),
        ("[()]", Operand("x", ())),
        ('{"exp": 5}', Operand("exp", (5,))),
        ('{"codes": ((2, 3), "uint8")}', Operand("codes", (2, 3), "uint8")),
        ("[(7, np.int32)]", Operand("x", (7,), "int32")),
        ("[np.empty(4, np.int8)]", Operand("x", (4,), "int8")),
    ],
)
def test_an_operand_has_many_spellings(tmp_path, spelled, expected):
    assert problem_of(tmp_path, python=edited("[(self.size,)]", spelled)).operands() == (expected,)


@pytest.mark.parametrize(
    ("annotation", "written", "expected"),
    [
        ("tuple", "[1, 2]", (1, 2)),
        ("list", "[1, 2]", [1, 2]),
        ("'tuple[int, ...] | None'", "[1.0]", (1,)),
        ("__import__('typing').Sequence[float]", "[1]", (1.0,)),
        ("np.dtype", '"INT8"', "INT8"),
        ("'Unknown'", "3", 3),
    ],
)
def test_a_field_is_read_as_its_annotation_asks(tmp_path, annotation, written, expected):
    python = edited("    size: int\n", f"    size: int\n    layout: {annotation}\n")
    problem = problem_of(tmp_path, python=python, workload=f"{WORKLOAD}layout = {written}")
    assert repr(problem.instance.layout) == repr(expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import numpy as np", "import nowhere", r"scale.py:3: ModuleNotFoundError"),
        ("import numpy as np", "raise SystemExit", r"scale.py:3: SystemExit"),
        ("import autotune\n", "import autotune; autotune.tune(__file__[:-8] + 'mine.toml')\n", "__main__"),
        ("def output(self):", "def output(self)", r"scale.py:18: SyntaxError"),
        ("@dataclass\n", "\n", r"scale.py:9: Scale is no dataclass"),
        ("class Scale", "class Other", r"no subclass of autotune.Op named 'Scale'; it has Other"),
        ("def variants", "def variant", r"scale.py:9: Scale lacks the method variants\(\)"),
        ("def reference", "def answer", r"lacks the method reference\(\)"),
        ("factor: float", "count: float", r'has a field "count"'),
        ("[(self.size,)]", "[(self.sise,)]", r"scale.py:16: AttributeError: .*sise"),
        ("[(self.size,)]", "(self.size, 2)", r"scale.py:15: Scale.inputs gave \(64, 2\), expected a list"),
        ("[(self.size,)]", "[]", r"gave 0 inputs"),
        ("[(self.size,)]", "{'out': 3}", r"'out', which names the output"),
        ("[(self.size,)]", "[(3, float)]", r"the dtype float64"),
        ("return (self.size,)", "return (0,)", r"scale.py:18: Scale.output gave out the shape \(0,\)"),
        ("return (self.size,)", "return (1 << 40,)", r"limit of 16 GiB"),
        ("scale.c.j2", "gone.c.j2", r"gone.c.j2 cannot be read"),
        ("template =", "templat =", r"Scale.template must be the path of a file"),
        ("template =", "tolerance = -1; template =", r"scale.py:13: Scale.tolerance = -1"),
        ("template =", "name = 'exp'; template =", r"scale.py:13: Scale.name = 'exp' is a built-in"),
        ("template =", "name = 'elementwise'; template =", r"one of the library's own names"),
        ("template =", "name = 'a b'; template =", r"must be an ASCII letter"),
        ('{"unroll": 1}', "1 / 0", r"scale.py:22: ZeroDivisionError"),
        ('{"unroll": 1}', "3", r"scale.py:21: Scale.variants gave the variant 3"),
        ('{"unroll": 1}', "{'bits': 8}", r"bits = 8, expected a vector width"),
        ('{"unroll": 1}', "{'how': len}", r"how = <built-in"),
        ('[{"unroll": 1}, {"unroll": 2}]', "[{'bits': 512}]", r"no variant for avx2"),
        ('[{"unroll": 1}, {"unroll": 2}]', "iter(dict, 0)", r"limit of 10,000"),
        ("x * self.factor", "x.nothing", r"scale.py:25: AttributeError"),
        ("return x * self.factor", "x *= 2", r"scale.py:24: Scale.reference returned nothing"),
        ("x * self.factor", "x[:1]", r"gave the shape \(1,\), but output\(\) has \(64,\)"),
        ("x * self.factor", "x * np.nan", r"gave no finite number"),
        ("return (self.size,)", "return self.size, 'uint8'", r"beyond uint8"),
    ],
)
def test_a_fault_in_the_class_names_its_place(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        problem = problem_of(tmp_path, python=edited(old, new))
        problem.space(AVX2)
        problem.reference(*problem.test_inputs(np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"workload": WORKLOAD.replace(":Scale", "")}, "needs a class after it.*it has Scale"),
        ({"workload": WORKLOAD.replace("scale.py", "gone.py")}, "kernel 1 .*gone.py cannot be read"),
        ({"workload": WORKLOAD + "facter = 3"}, 'did you mean "factor"'),
        ({"workload": WORKLOAD.replace("64", "6.5")}, "size = 6.5 is not a whole number"),
        ({"template": "\n\n{% for i in %}"}, "scale.c.j2:3: TemplateSyntaxError"),
        ({"template": "{% include 'a.j2' %}", "others": {"a.j2": "\n{{ }}"}}, "a.j2:2: TemplateSyntaxError"),
        ({"template": "\n{% include size ~ '.j2' %}"}, "scale.c.j2:2: .*must be written out"),
    ],
)
def test_a_fault_in_the_other_files_names_its_place(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        problem_of(tmp_path, **files)


@pytest.mark.parametrize(
    "second",
    [
        'op = "other.py:Scale"\nsize = 8',
        'op = "elementwise"\nname = "scale"\nexpr = "2 * x"\nshape = [8]',
        'op = "elementwise"\nname = "scale_plan"\nexpr = "2 * x"\nshape = [8]',
    ],
)
def test_two_functions_cannot_share_a_name(tmp_path, second):
    with pytest.raises(InputError, match=r'kernel 2 .*kernel 1 already gives the name "scale'):
        problem_of(tmp_path, workload=f"{WORKLOAD}[[kernel]]\n{second}", others={"other.py": PYTHON})


def test_an_edit_to_any_file_changes_the_fingerprint(tmp_path):
    others = {
        "parts/helper.py": "GAIN = 1",
        "part.j2": '#include "in/a.h"',
        "in/a.h": '#include "b.h"',
        "in/b.h": "",
    }
    python = "from parts import helper\n" + edited("x * self.factor", "x * helper.GAIN")
    files = {"python": python, "template": "{% include 'part.j2' %}" + TEMPLATE, "others": others}
    seen = [problem_of(tmp_path, **files).fingerprint()]
    for name in ("scale.py", "scale.c.j2", *others):
        path = tmp_path / name
        path.write_text("GAIN = 3" if name == "parts/helper.py" else path.read_text() + "\n\n")
        [problem] = read_workload(tmp_path / "mine.toml").counts
        seen.append(problem.fingerprint())
    assert len(set(seen)) == len(seen)
    assert problem.reference(np.ones(64, np.float32))[0] == 3
    assert "parts" not in sys.modules and str(tmp_path) not in sys.path


def test_the_search_never_leaves_the_listed_variants(tmp_path):
    listed = (
        "[{'bits': 512}, {'a': 1}, {'a': 1}, {'a': 1, 'threads': (2, 3)}, {'a': 'x', 'threads': None}, {}]"
    )
    python = with_variants(listed) + "\n    def parallel_size(self):\n        return 9\n"
    problem = problem_of(tmp_path, python=python)
    space = problem.space(AVX2)
    variants = list(space)
    assert space.default == {"a": 1, "(threads)": 1, "(chunks)": 1} and len(variants) == 4 * 3
    assert all(other in variants for variant in variants for other in space.neighbours(variant))
    settings = [problem.unit(variant, AVX2.isa).body.values.get("threads") for variant in variants]
    assert set(settings) == {(2, 3), None}


def test_an_infinite_default_stays_out_of_the_entry(tmp_path):
    problem = problem_of(tmp_path, python=edited("float = 2", "float = np.inf"))
    assert problem.entry() == {"op": "scale.py:Scale", "size": 64} and problem.label() == "scale size=64"
