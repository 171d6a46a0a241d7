"""A formula means the same in C as in Python."""

import itertools

import pytest

from autotune.codegen import Compiler
from autotune.codegen.formulas import Translator
from autotune.codegen.objects import write_files
from autotune.library.sources import headers
from autotune.ops import CATALOG
from tests.tools import run


def test_each_rule_gives_the_same_in_both_languages(tmp_path):
    calls = [
        (rule, arguments)
        for rule in CATALOG.rules
        for arguments in itertools.product((1, 2, 7), repeat=len(rule.parameters))
    ]
    lines = [f'printf("%ld ", (long){rule.name}({", ".join(map(str, x))}));' for rule, x in calls]
    main = "\n".join(['#include <stdio.h>\n#include "schema.h"\nint main(void) {', *lines, "}"])
    write_files(tmp_path, {**headers(), "main.c": main})
    Compiler.find().run(["-iquote.", "main.c", "-o", "main"], cwd=tmp_path)
    expected = [rule(*arguments) for rule, arguments in calls]
    assert min(expected) < 0  # where C's own division would round the other way
    assert [*map(int, run(tmp_path / "main").split())] == expected


@pytest.mark.parametrize("formula", ["[a]", "a.b", "1.5"])
def test_what_c_cannot_have_is_refused(formula):
    with pytest.raises(ValueError, match="a formula cannot hold"):
        Translator()(formula)
