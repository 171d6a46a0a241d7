from collections.abc import Mapping
from typing import Any, Literal

import pytest

from autotune.util.errors import InputError
from autotune.workload.names import check_name, name_from_stem
from autotune.workload.values import convert

Activation = str | tuple[str | float, ...] | None


@pytest.mark.parametrize(
    ("value", "annotation", "expected"),
    [
        (768.0, int, 768),
        (6, float, 6.0),
        ([1, 2.0], int | tuple[int, ...], (1, 2)),
        (["clip", 0, 6], Activation, ("clip", 0.0, 6.0)),
        ({"b": [3]}, Mapping[str, tuple[int, ...]], {"b": (3,)}),
        ("nchw", Literal["nhwc", "nchw"], "nchw"),
    ],
)
def test_a_value_takes_its_fields_type(value: Any, annotation: Any, expected: Any) -> None:
    assert repr(convert("x", value, annotation)) == repr(expected)


@pytest.mark.parametrize(
    ("value", "annotation", "message"),
    [
        (1.5, int, "x = 1.5 is not a whole number"),
        (True, int, "x = true is not a whole number"),
        ("8", int | None, 'x = "8" is not a whole number; remove the quotes'),
        (1, bool, "x = 1 is not true or false"),
        ([1, "a"], int | tuple[int, ...], 'x = [1, "a"] is not a whole number or a list of whole numbers'),
        ([1], tuple[int, int], "x = [1] is not a list of 2 whole numbers"),
    ],
)
def test_a_wrong_value_is_told_what_was_expected(value: Any, annotation: Any, message: str) -> None:
    with pytest.raises(InputError) as caught:
        convert("x", value, annotation)
    assert str(caught.value) == message


@pytest.mark.parametrize(
    ("stem", "name"),
    [("my-model v2", "my_model_v2"), ("café", "cafe"), ("3d", "kernels_3d"), ("class", "kernels_class")],
)
def test_any_stem_becomes_a_valid_name(stem: str, name: str) -> None:
    assert name_from_stem(stem) == name
    with pytest.raises(InputError, match=f'try "{name}"'):
        check_name(stem)
