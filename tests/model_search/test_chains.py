"""A chain gives the same answer in bands as whole."""

import numpy as np
import pytest

import autotune
from autotune.graph import read_model
from autotune.graph.chains import Band
from autotune.graph.planning import rebuilt
from autotune.library.model_check import ModelCheck
from autotune.model_search.fusion import settings_of
from tests.graph import quantized_cases as int8
from tests.graph.builder import Builder, assert_close, reference
from tests.model_search.networks import inverted_residual, linear, probes, sample, squeeze_and_excite

SIZES = [(2, 37, 35), (1, 3, 40), (3, 20, 2), (1, 64, 33)]


def network():
    b = Builder()
    image = b.input(2, 3, 37, 35, name="x", declared=["n", 3, "h", "w"])
    x = b("MaxPool", b("Relu", b.conv(image, 3, 6, 5)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = squeeze_and_excite(b, inverted_residual(b, x, 6), 6)
    y = inverted_residual(b, b("Sin", x), 6, kernel=5, stride=2)
    far_padded = b.conv(b.conv(x, 6, 9), 9, 9, 2, 9, pads=[4, 0, 5, 1], strides=[3, 1], dilations=[2, 1])
    rows = b("Reshape", b("Transpose", y, perm=[0, 2, 3, 1]), np.array([-1, 6]))
    z = int8.rounded(b, int8.conv(b, int8.rounded(b, image, "uint8"), 3, 16), "uint8")
    z = int8.rounded(
        b, int8.conv(b, int8.rounded(b, int8.conv(b, z, 16, 16, 3, 16), "uint8"), 16, 8), "uint8"
    )
    return b.output(b("Add", linear(b, b("Gelu", linear(b, rows, 6, 50)), 50, 6), rows), far_padded, z)


def read(builder, folder):
    return read_model(builder.save(folder), dict(zip("nhw", SIZES[0], strict=True)))


def kinds(program):
    return [" ".join(step.problem.op for step in chain.steps) for chain in program.chains]


def test_each_kind_of_block_is_a_chain(tmp_path):
    program = read(network(), tmp_path)
    found = kinds(rebuilt(program, program.fused, None))
    assert set(found) >= {
        "conv2d max_pool2d",
        "conv2d conv2d conv2d",
        "conv2d conv2d mean",
        "multiply conv2d",
        "linear linear",
    }
    assert found.count("conv2d conv2d conv2d") == 3
    assert not program.chains


def test_a_tensor_that_others_read_ends_a_chain(tmp_path):
    b = Builder()
    wide = b.conv(b.input(1, 4, 9, 9), 4, 8)
    program = b.output(b.conv(b.conv(wide, 8, 8, 3, 8), 8, 4), b("Sin", wide)).read(tmp_path)
    assert kinds(rebuilt(program, program.fused, None)) == ["conv2d conv2d"]


@pytest.mark.parametrize(("order", "expected"), [([0, 1, 2, 3], ["conv2d mean"]), ([2, 1, 0, 3], [])])
def test_a_mean_joins_a_shared_output_only_line_by_line(tmp_path, order, expected):
    b = Builder()
    y = b.conv(b.input(1, 8, 9, 9), 8, 8, 3, 8)
    program = b.output(b("ReduceMean", b("Transpose", y, perm=order), np.array([3])), b("Sin", y)).read(
        tmp_path
    )
    assert kinds(rebuilt(program, program.fused, None)) == expected


@pytest.mark.parametrize("threads", [1, 2])
def test_any_band_gives_the_same_answer_at_any_size(tmp_path, threads):
    b = network()
    program, session = read(b, tmp_path), reference(b.model().SerializeToString())
    with probes(tmp_path, [threads]).of(rebuilt(program, program.fused, None)) as probe:
        for n, h, w in SIZES:
            feed = {"x": b.values(n, 3, h, w)}
            whole = probe.outputs(sample(feed), None, threads)
            assert_close(whole[:2], session.run(None, feed)[:2])
            for rows in (1, 2, 3, 7, 1000):
                settings = settings_of(probe, {chain.first: rows for chain in probe.program.chains})
                probe.outputs(
                    sample({"x": -feed["x"]}), None, threads
                )  # so that the arena holds no right answer
                found = probe.outputs(sample(feed), settings, threads)
                assert_close(found[:2], whole[:2])  # a tile of one row adds in another order
                np.testing.assert_array_equal(found[2], whole[2])


def test_a_library_runs_its_chosen_bands(tmp_path):
    b = network()
    program = read(b, tmp_path)
    size, chains = program.sizes[0], rebuilt(program, program.fused, None).chains
    bands = {x.name: [Band(threads, x.elements(size.values), 2) for threads in (1, 2)] for x in chains}
    with probes(tmp_path, [1, 2]).of(fused := rebuilt(program, program.fused, bands)) as probe:
        assert ModelCheck(fused, probe.process).run(size, 2) is None
        model = autotune.load(next(tmp_path.glob(".*/*/probe"))).Model()
    assert_close(model.run(b.feeds)[:2], b.expected()[:2])
    assert all(step.seconds > 0 for step in model.profile(b.feeds))
    assert fused.chains[0].rows_at(size.values) == {1: 2, 2: 2}
    assert [y.shape[0] for y in model.run({"x": b.values(0, 3, 8, 8)})] == [0, 0, 0]
