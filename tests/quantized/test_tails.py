"""Tables and a sum in a quantized layer's epilogue give the bytes of separate calls."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from autotune.core.problem import Call
from autotune.measure.comparison import poison
from autotune.measure.guarded import guarded, guarded_copy
from autotune.measure.harness import PlanError
from autotune.ops import Conv2d, Function, Linear
from autotune.ops.gemm import integers as tiles
from autotune.ops.quant import Quant
from tests.cases import variants
from tests.isa.checks import execute
from tests.isa.driver import THREADS
from tests.isa.toolchains import toolchain
from tests.kernels.test_plans import is_poison, run, with_gaps
from tests.tools import target

LAYERS = [
    Linear(37, 101, 70, dtype="int8"),
    Linear(1, 64, 33, dtype="uint8", out_dtype="int8"),
    Linear(23, 48, 19, activation="hardswish", dtype="uint8"),
    Conv2d((2, 7, 9, 35), 56, 3, padding=1, activation="relu6", dtype="uint8"),
    Conv2d((2, 33, 6, 7), 21, 3, padding=1, layout="nchw", dtype="int8"),
    Conv2d((1, 9, 8, 12), 48, 1, groups=2, dtype="int8", out_dtype="uint8"),
    Conv2d((2, 11, 9, 72), 72, 3, padding=1, groups=72, dtype="uint8"),
    Conv2d((1, 13, 9, 37), 37, 5, stride=2, padding=2, groups=37, dtype="int8"),
]
TAILS = ["table", "add", "add table", "table add", "table add table"]
OTHER = {"int8": "uint8", "uint8": "int8"}


class Tailed:
    """A layer with a tail, which otherwise acts as the problem that it is tuned as."""

    def __init__(self, plain, tail, seed=0):
        random, words = np.random.default_rng(seed), tail.split()
        self.plain, self.steps, self.members, dtype = plain, [], {}, plain.out_dtype
        other_dtype = OTHER.get(dtype) if seed % 2 else dtype
        for word in words:
            result = str(random.choice([*OTHER]))
            if word == "table":
                table = random.permutation(256).tolist()
                name = "sum_table" if "sum_quants" in self.members else "table"
                self.members |= {name: table, "table_dtype": result}
                self.steps.append((np.uint8(table), result))
            else:
                # Near-ties are many with these ratios, and fall by the order of the operands.
                own, other = Quant(dtype, 0.05, 17), Quant(other_dtype, 0.03 if seed % 3 else 1.61, 90)
                is_first = bool(random.integers(2))
                quants = [*([other, own] if is_first else [own, other]), Quant(result, 0.1, 31)]
                self.members |= {"sum_quants": [*map(vars, quants)], "residual_is_first": is_first}
                self.steps.append((None, result))
            dtype = result
        self.tuned = replace(
            plain,
            activation="silu" if "table" in words else plain.activation,
            out_dtype=dtype,
            **({"residual": True, "other_dtype": other_dtype} if "add" in words else {}),
        )

    def __getattr__(self, name):
        return getattr(self.tuned, name)

    def call(self):
        call = self.plain.call()
        return replace(call, descriptor={**call.descriptor, "residual": self.residual, **self.members})

    def layer(self, core):
        arrays = zip(self.operands(), self.test_inputs(np.random.default_rng(0)), strict=True)
        return core.layer(self.call(), {x.name: array for x, array in arrays})

    def prepared(self, core):
        """Its layer, its inputs, and what separate calls make of them."""
        layer, inputs = self.layer(core), self.test_inputs(np.random.default_rng(0))[: 1 + self.residual]
        shape = self.output().shape
        y = computed(core, self.plain.call(), layer, inputs[:1], np.empty(shape, self.plain.out_dtype))
        for table, dtype in self.steps:
            if table is not None:
                y = table[y.view(np.uint8)].view(dtype)
                continue
            *quants, result = self.members["sum_quants"]
            add = {"function": "add", "input_count": 2, "inputs": [shape] * 2}
            call = Call("elementwise", {**add, "input_quants": quants, "output_quant": result})
            operands = [inputs[1], y] if self.members["residual_is_first"] else [y, inputs[1]]
            y = computed(core, call, None, operands, np.empty(shape, dtype))
        return layer, inputs, y


def computed(core, call, layer, inputs, out):
    plan = core.create(call, layer, 1)
    plan.reshape()
    run(plan, inputs, [out])
    return out


def tailed(layers):
    return [Tailed(*pair, seed) for seed, pair in enumerate(itertools.product(layers, TAILS))]


def forced(problem, threads):
    """Samples of the space, and tiles of one to four quarters of a vector of bytes."""
    found, isa = variants(problem, target(threads), 4), target().isa
    gemm = next((x for x in found if "cell" in x and x.get("algorithm", "gemm") == "gemm"), None)
    if gemm:
        found += [{**gemm, **tiles.tile(isa, tiles.kgroups(isa)[0], nv)} for nv in range(1, 5)]
    return found


@pytest.mark.parametrize("plain", LAYERS, ids=lambda problem: problem.label())
def test_every_variant_gives_the_bytes_of_separate_calls(core, builds, plain):
    for problem in (x for x in tailed(LAYERS) if x.plain is plain):
        layer, inputs, expected = problem.prepared(core)
        for threads in (1, 2):
            for variant in forced(plain, threads):
                plan = core.create(problem.call(), layer, threads)
                plan.reshape(builds.candidate(plain, threads, variant))
                arrays, out = [*map(guarded_copy, inputs)], guarded(expected.shape, expected.dtype)
                poison(out)
                run(plan, arrays, [out])
                assert_array_equal(out, expected, str(variant))

                # In ranges, and over any residual: a row that was written twice would be wrong.
                poison(out)
                out = arrays[1].view(expected.dtype) if problem.residual else out
                count = core.lib.harness_rows(plan.handle)
                for rows in [*itertools.pairwise(sorted({0, 1, count * 2 // 3, count}))][::-1]:
                    run(plan, arrays, [out], rows)
                assert_array_equal(out, expected, str(variant))


@pytest.mark.parametrize("plain", [LAYERS[0], LAYERS[3], LAYERS[6]], ids=lambda problem: problem.label())
def test_a_table_writes_rows_that_lie_apart(core, plain):
    problem = Tailed(plain, "table")
    layer, inputs, expected = problem.prepared(core)
    out, strides, gaps = with_gaps(np.zeros_like(expected), 5)
    plan = core.create(problem.call(), layer, 2)
    plan.reshape(output_strides=[strides])
    run(plan, inputs, [out])
    assert_array_equal(out, expected)
    assert is_poison(gaps)


def test_a_tail_has_the_dispatch_key_of_the_problem_that_it_is_tuned_as(core):
    def key(call, layer):
        plan = core.create(call, layer, 1)
        plan.reshape()
        pointer = core.lib.tuned_plan_key(plan.handle)
        found = core.ffi.cast("struct linear_key *", pointer)
        name = found.activation.name
        return name and core.ffi.string(name), found.residual, found.dtype, found.other_dtype, found.out_dtype

    for problem in tailed(LAYERS[:3]):
        plain = Tailed(problem.tuned, "")
        assert key(problem.call(), problem.layer(core)) == key(problem.tuned.call(), plain.layer(core))


@pytest.mark.parametrize("name", ["portable", "neon", "avx512"])
@pytest.mark.isas
def test_other_isas_give_the_same_bytes(core, name, tmp_path):
    tools = toolchain(name)
    there = target(THREADS, tools.isa)
    layers = [
        (Linear(11, 101, 20, dtype="int8"), 1),
        (Linear(11, 96, 20, dtype="uint8"), 2),
        (Conv2d((1, 5, 7, 72), 72, 3, padding=1, groups=72, dtype="uint8"), None),
    ]
    cases = [
        (problem, {**plain.default(there), **(tiles.tile(tools.isa, "pairs", nv) if nv else {})})
        for plain, nv in layers
        for problem in tailed([plain])
    ]
    # Only the kernels of the cases are compiled, so these bring in those of the tails.
    maps = [Function(op, (64,), dtype=dtype) for op in ("add", "silu") for dtype in ("float32", "int8")]
    done, _ = execute(tools, [*cases, *((x, x.default(there)) for x in maps)], tmp_path, is_sample=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(b"".join(problem.prepared(core)[2].tobytes() for problem, _ in cases))


QUANT = vars(Quant("int8", 0.1, 0))
SUM = {"sum_quants": [QUANT] * 3, "residual": True}


@pytest.mark.parametrize(
    ("out_dtype", "members", "message"),
    [
        ("float32", {"table": [0] * 256, "table_dtype": "int8"}, "need a layer with an 8-bit output"),
        ("int8", {"table": [0] * 256}, "table_dtype is float32"),
        ("int8", {"sum_table": [0] * 256}, "sum_quants is NULL"),
        ("int8", SUM | {"residual": False}, "residual is false"),
        ("uint8", SUM, "int8 for the layer's output, expected uint8"),
        ("int8", SUM | {"sum_quants": [QUANT, QUANT, QUANT | {"scale": 0}]}, "sum_quants"),
        ("int8", SUM | {"sum_quants": [QUANT, QUANT | {"scale": 3.3}, QUANT]}, "over 32 times"),
    ],
)
def test_a_bad_tail_is_refused(core, out_dtype, members, message):
    problem = Linear(2, 3, 4, dtype="int8", out_dtype=out_dtype)
    call, layer = problem.call(), Tailed(problem, "").layer(core)
    with pytest.raises(PlanError, match=message):
        core.create(replace(call, descriptor={**call.descriptor, **members}), layer, 1).reshape()


def test_the_padding_of_a_descriptor_without_a_tail_is_not_read(core):
    ffi, problem = core.ffi, Tailed(LAYERS[0], "")
    layer, inputs, expected = problem.prepared(core)
    desc, end = ffi.new("tuned_linear_desc *"), ffi.offsetof("tuned_linear_desc", "residual") + 1
    ffi.buffer(desc)[end:] = b"\xff" * (ffi.sizeof(desc[0]) - end)
    desc.size, desc.layer, desc.input = end + -end % 8, layer, (2, inputs[0].shape)
    plan, out = ffi.new("tuned_plan **"), np.empty_like(expected)
    core.check(core.lib.tuned_linear_plan(desc, plan))
    status = core.lib.tuned_run(plan[0], [ffi.from_buffer(inputs[0])], ffi.from_buffer(out))
    core.lib.tuned_plan_free(plan[0])
    core.check(status)
    assert_array_equal(out, expected)
