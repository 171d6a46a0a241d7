"""Variants forced through the code that ships, on arrays that end at guard pages."""

import itertools

import pytest

from autotune.measure import fixture
from autotune.ops import OPS, Conv2d, Function, Linear, Matmul
from autotune.ops.gemm import integers as integer_tiles
from autotune.ops.gemm.floats import max_rows, max_vectors
from tests.cases import PROBLEMS, REPRODUCIBLE, RarelyClipping, variants
from tests.tools import bind, target

ISA = target().isa


@pytest.fixture
def check(core, builds):
    def verify(problem, forced, threads=1):
        prepared = fixture.Fixture(core, problem)
        for variant in forced:
            wrong = prepared.verify(threads, variant, builds.candidate(problem, threads, variant))
            assert wrong is None, (problem, variant)

    return verify


def around(*edges):
    return sorted({edge + step for edge in edges for step in (-1, 0, 1)} - {0})


def test_every_op_has_a_case():
    assert {problem.op for problem in PROBLEMS} == set(OPS)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.label())
def test_every_algorithm_and_samples_of_the_space_are_right(check, problem, threads):
    fresh = threads == 1 and not (isinstance(problem, Function) and problem.other_shape is None)
    check(problem, variants(problem, target(threads), 16, fresh), threads)


@pytest.mark.parametrize("problem", REPRODUCIBLE, ids=lambda problem: problem.label())
def test_every_variant_and_thread_count_gives_the_same_bytes(check, k, monkeypatch, problem):
    default = bind(k, problem)[0]()
    monkeypatch.setattr(type(problem), "reference", lambda *_: default)
    monkeypatch.setattr(type(problem), "allowed_error", lambda *_: 0.0)
    for threads in (1, 2):
        check(problem, variants(problem, target(threads), 16, threads == 1), threads)


@pytest.mark.slow
@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.label())
def test_many_compiled_kernels_are_right(check, problem):
    check(problem, variants(problem, target(2), 100, fresh=30), 2)


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.label())
def test_a_space_holds_its_default_and_only_variants_that_apply(problem):
    space = problem.space(target(2))
    assert space.default in space
    assert all(map(problem.applies, variants(problem, target(2), 5, fresh=50)))


@pytest.mark.parametrize("nv", range(1, max_vectors(ISA) + 1))
def test_every_height_and_width_around_a_tile(check, nv):
    mr, nr = max_rows(ISA, nv), nv * ISA.lanes
    tile = {"nv": nv, "mr": mr}
    for m, n in itertools.product(
        range(1, 2 * mr + 2), around(1, *range(ISA.lanes, nr + 1, ISA.lanes), 2 * nr)
    ):
        matmul, linear = Matmul(m, n, 5), Linear(m, n, 3, activation="relu", residual=True)
        check(matmul, [{**matmul.default(target()), **tile, "pack_b": pack} for pack in (False, True)])
        check(linear, [{**linear.default(target()), **tile}])


@pytest.mark.parametrize("transposes", list(itertools.product([False, True], repeat=2)))
def test_every_depth_around_a_cache_block(check, transposes):
    for k, m, n in itertools.product(around(2, 4, 16, 64, 128), around(ISA.lanes), (2, 4 * ISA.lanes + 3)):
        problem = Matmul(m, n, k, 1, *transposes)
        blocks = {**problem.default(target()), "kc": 64, "mc": 1, "nc": 1}
        check(problem, [{**blocks, "pack_a": pack, "pack_b": pack} for pack in (False, True)])


@pytest.mark.parametrize("algorithm", ["direct", "indirect"])
def test_windows_cut_by_cache_blocks_and_borders(check, algorithm):
    for channels, width, padding in itertools.product(around(2, 16, 21, 32, 64), (3, 4, 9), (0, 1, 4)):
        problem = Conv2d((2, 3, width, channels), ISA.lanes + 1, 3, padding=padding, winograd=False)
        check(problem, [{**problem.default(target()), "algorithm": algorithm, "kc": 64, "mc": 1}])


@pytest.mark.parametrize("stream", [False, True])
def test_every_length_around_the_vector_loops(check, stream):
    for length in [*range(1, 5 * ISA.lanes + 2), *range(16 * ISA.lanes - 1, 20 * ISA.lanes + 2)]:
        for other in ((2, length), (length,), (2, 1)):
            problem = Function("subtract", (2, length), other)
            check(problem, [{**problem.default(target()), "stream": stream}])


@pytest.mark.parametrize("nv", range(1, integer_tiles.MAX_VECTORS + 1))
@pytest.mark.parametrize("kgroup", integer_tiles.kgroups(ISA))
def test_every_height_and_width_around_an_integer_tile(check, kgroup, nv):
    tile, nr = integer_tiles.tile(ISA, kgroup, nv), nv * ISA.lanes
    for m, n in itertools.product(range(1, 2 * tile["mr"] + 2), around(1, nr, nr + ISA.lanes)):
        problems = [
            RarelyClipping(m, n, 71, residual=True, dtype="int8"),
            Linear(m, n, 3, out_dtype="float32", dtype="int8"),
        ]
        for problem in [*problems, Matmul(m, n, 5, other_dtype="uint8", dtype="int8")]:
            check(problem, [{**problem.default(target()), **tile}])


@pytest.mark.parametrize("kgroup", integer_tiles.kgroups(ISA))
def test_every_depth_around_a_kgroup_and_a_vector(check, kgroup):
    tile = integer_tiles.tile(ISA, kgroup, 3)
    for k in [*range(1, 18), *around(4 * ISA.lanes, 8 * ISA.lanes)]:
        shape = tile["mr"], 3 * ISA.lanes + 1, k
        for problem in (
            Linear(*shape, out_dtype="float32", dtype="int8"),
            Matmul(*shape, transpose_b=True, dtype="int8"),
        ):
            check(problem, [{**problem.default(target()), **tile}])


def test_quantized_windows_cut_by_vectors_and_borders(check):
    for channels, width, padding in itertools.product(around(2, 16, 32), (3, 9), (0, 1, 4)):
        for groups in {1, channels}:
            problem = Conv2d(
                (2, 3, width, channels), 2 * channels, 3, padding=padding, groups=groups, dtype="int8"
            )
            check(problem, [{**problem.default(target()), "mc": 1}])
