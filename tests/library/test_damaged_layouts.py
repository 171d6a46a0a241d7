"""Saved integer layouts whose offsets or lists are damaged. The file's hash does not cover them."""

import math
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.tools import random_bytes, run_python, saved_layouts, target

OUTPUTS, K = 150, 128


def rarely_clipping():
    weight = random_bytes("int8", OUTPUTS, K) // 2
    weight[:, 6:8] = 127
    return weight


# Where the dot step clips, these are packed as quads with lists, as pairs and as wide pairs.
CASES = {
    "lists": (rarely_clipping(), 9),
    "few rows": (random_bytes("int8", OUTPUTS, K), 9),
    "many rows": (random_bytes("int8", OUTPUTS, K), 48),
}


def saved(k, path, name):
    """Gives the file's content, the layout that calls use, an input and its result."""
    weight, rows = CASES[name]
    x, layer = random_bytes("uint8", rows, K), k.QLinear(weight, 1, input=k.Quant(1, 3, np.uint8))
    layer(x)
    layer.save(path)
    content = path.read_bytes()
    layout = max(saved_layouts(content), key=lambda layout: layout.bytes)
    return content, layout, x, (x.astype(np.int64) - 3) @ weight.T


def load_changed(k, path, content, offset, code, value):
    changed = bytearray(content)
    struct.pack_into(code, changed, offset, value)
    path.unlink()  # an earlier layer may have it mapped
    path.write_bytes(changed)
    return k.load_layer(path)


@pytest.mark.parametrize("name", CASES)
def test_any_change_to_an_offset_gives_the_right_result(k, tmp_path, name):
    content, layout, x, expected = saved(k, path := tmp_path / "layer", name)
    for panel in range(math.ceil(OUTPUTS / layout.width) + 1):
        place = layout.offset + 8 * panel
        (start,) = struct.unpack_from("<Q", content, place)
        for value in (0, 64, layout.bytes - 4, layout.bytes, 2**64 - 1, *(start ^ 1 << n for n in range(64))):
            assert_array_equal(load_changed(k, path, content, place, "<Q", value)(x), expected)


@pytest.mark.only_if(target().isa.dot4 == "clipping", reason="only a dot step that clips needs lists")
def test_a_list_with_an_impossible_cell_gives_the_right_result(k, tmp_path):
    content, layout, x, expected = saved(k, path := tmp_path / "layer", "lists")
    (start,) = struct.unpack_from("<Q", content, layout.offset)
    entry = layout.offset + start + layout.width * (4 + K)
    end = entry + 4 + 4 * layout.lanes
    assert [struct.unpack_from("<i", content, place)[0] for place in (entry, end)] == [1, -1]
    for place in (entry, end):
        for kgroup in (K // 4, 2**31 - 1, -2, -(2**31)):
            assert_array_equal(load_changed(k, path, content, place, "<i", kgroup)(x), expected)


@pytest.mark.parametrize("name", CASES)
def test_random_damage_to_a_layout_never_crashes(k, library, tmp_path, name):
    _, layout, x, _ = saved(k, path := tmp_path / "layer", name)
    code = f"""
        whole, generator = np.fromfile({str(path)!r}, np.uint8), np.random.default_rng(0)
        for attempt in range(300):
            content = whole.copy()
            places = generator.integers({layout.bytes}, size=2 ** (attempt % 12))
            content[{layout.offset} + places] = generator.integers(256, size=places.size)
            content.tofile(damaged := {str(path)!r} + str(attempt))
            k.load_layer(damaged)(np.ones({x.shape}, np.uint8))
            os.remove(damaged)
    """
    run_python(library, code)
