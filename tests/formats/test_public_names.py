"""The Python names and the commands that users rely on. A release may only add to them.

tests/release does the same for C.
"""

import importlib
import inspect
from operator import attrgetter

import numpy as np
import pytest
import typer

import autotune
from autotune.cli.commands import app
from autotune.core.machine import ISAS
from autotune.workload.reader import preset_names

PACKAGE = {
    "tune": "workload='default', *, out='generated', name=None, budget='3m', threads=None, isa=None, "
    "cc=None, seed=0, storage=None, retune=False, dims=None",
    "load": "path",
    "Op.inputs": "self",
    "Op.output": "self",
    "Op.variants": "self, isa",
}

COMMANDS = {
    "tune": "[workload] --out --name --budget --threads --isa --cc --seed --storage --retune --dim",
    "build": "library --cc",
    "wheel": "library --out --version",
    "bench": "library --threads --only --model --against --peers",
    "report": "library [other] --format --output",
    "extract": "model --dim",
    "info": "--cc",
}

UNARY = """abs negative square reciprocal sqrt rsqrt floor ceil round trunc exp expm1 log log2 log10 log1p
sin cos tan asin acos atan sinh cosh tanh erf relu relu6 sigmoid silu gelu gelu_tanh hardsigmoid hardswish
softplus"""
BINARY = "add subtract multiply divide minimum maximum pow atan2 matmul"
POOL = "x, kernel, *, stride=None, padding=0, ceil_mode=False, layout='nhwc', out=None"
WINDOW = "stride=1, padding=0, dilation=1, groups=1, activation=None, layout='nhwc'"
QUANTIZED = "weight, weight_scale, bias=None, *, input, output=None, residual=None"

FUNCTIONS = {
    **dict.fromkeys(UNARY.split(), "x, *, out=None"),
    **dict.fromkeys(BINARY.split(), "a, b, *, out=None"),
    "leaky_relu": "x, slope=0.01, *, out=None",
    "clip": "x, low, high, *, out=None",
    "mean": "x, axis, *, keepdims=False, out=None",
    "softmax": "x, axis=-1, *, out=None",
    "max_pool2d": POOL,
    "avg_pool2d": f"{POOL}, count_include_pad=True",
    "quantize": "x, q, *, out=None",
    "dequantize": "xq, q, *, out=None",
}
LAYERS = {
    "Linear": "weight, bias=None, *, activation=None",
    "Conv2d": f"weight, bias=None, *, {WINDOW}, batchnorm=None, winograd=True",
    "ConvTranspose2d": f"weight, bias=None, *, {WINDOW}, batchnorm=None, output_padding=0",
    "BatchNorm": "mean, var, weight=None, bias=None, *, eps=1e-5, activation=None, layout='nhwc'",
    "QLinear": f"{QUANTIZED}, activation=None",
    "QConv2d": f"{QUANTIZED}, {WINDOW}",
}
LAYER_CALL = "self, x, *, residual=None, out=None"
LIBRARY = {
    **FUNCTIONS,
    **{f"{name}.bind": parameters for name, parameters in FUNCTIONS.items()},
    **LAYERS,
    **{f"{name}.{method}": LAYER_CALL for name in LAYERS for method in ("__call__", "bind")},
    **{f"{name}.save": "self, path" for name in LAYERS},
    "Quant": "scale, zero_point=0, dtype=np.int8",
    "quantized": "function, *, inputs, output",
    "load_layer": "path",
    "set_num_threads": "n",
    "get_num_threads": "",
}
MODEL = {"Model": "", "Model.run": "self, inputs", "Model.profile": "self, inputs, *, runs=5"}


def breaches(function, promised):
    """The parameters that would break a call which the `promised` ones allow."""
    old = inspect.signature(eval(f"lambda {promised}: None", {"np": np})).parameters
    new = inspect.signature(function).parameters
    gathers = [x.name for x in new.values() if x.kind == x.VAR_KEYWORD]
    found = [x.name for x in new.values() if x.name not in (*old, *gathers) and x.default is x.empty]
    for index, was in enumerate(old.values()):
        now = new.get(was.name, was if gathers and was.kind == was.KEYWORD_ONLY else None)
        if (
            now is None
            or was.default not in (was.empty, now.default)
            or now.kind not in (was.kind, now.POSITIONAL_OR_KEYWORD)
            or (was.kind != was.KEYWORD_ONLY and list(new).index(was.name) != index)
        ):
            found.append(was.name)
    return found


def assert_keeps(module, promises):
    found = {name: breaches(attrgetter(name)(module), promised) for name, promised in promises.items()}
    assert {name: parameters for name, parameters in found.items() if parameters} == {}


@pytest.mark.parametrize(
    ("function", "found"),
    [
        (lambda a, b=1, more=0, *, c=2, also=0: 0, []),
        (lambda a, more=0, b=1, *, c=2: 0, ["b"]),
        (lambda a, b=1, *, c=3, needed: 0, ["needed", "c"]),
        (lambda a, /, *, b=1: 0, ["a", "b", "c"]),
    ],
)
def test_only_additions_keep_a_signature(function, found):
    assert breaches(function, "a, b=1, *, c=2") == found


def test_the_package():
    assert_keeps(autotune, PACKAGE)
    assert set(autotune.__all__) >= {"AutotuneError", "InputError", "Op", "load", "tune"}
    assert issubclass(autotune.InputError, autotune.AutotuneError)
    assert inspect.get_annotations(autotune.Op).keys() >= {"name", "template", "tolerance", "reference"}


def test_the_names_of_isas_and_presets():
    assert ISAS.keys() >= {"portable", "sse4", "avx2", "avxvnni", "avx512", "avx512vnni", "neon", "neondot"}
    networks = {"resnet18", "resnet50", "unet", "mobilenet_v2", "efficientnet_b3"}
    others = {"default", "pointwise", "batchnorm", "quantize", "mobilenet_v2_int8", "efficientnet_b3_int8"}
    assert set(preset_names()) >= networks | others


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command(name):
    parameters = typer.main.get_command(app).commands[name].params
    flags = {flag for x in parameters for flag in x.opts if flag.startswith("-")}
    arguments = [x.name if x.required else f"[{x.name}]" for x in parameters if x.opts[0] not in flags]
    promised = COMMANDS[name].split()
    promised_arguments = [word for word in promised if not word.startswith("-")]
    assert arguments[: len(promised_arguments)] == promised_arguments
    assert flags >= set(promised) - set(promised_arguments)
    assert {x.name for x in parameters if x.required} <= set(promised_arguments)


def test_a_librarys_python(k):
    assert_keeps(k, LIBRARY)
    assert set(k.__all__) >= {name.partition(".")[0] for name in LIBRARY}
    call = k.relu.bind(np.ones(3, np.float32))
    assert (type(call), call.source, type(call.variant)) == (k.Bound, "default", dict)


def test_a_models_python(k):
    module = importlib.import_module(f"{k.__name__}._model")  # only a model's library exports it
    assert_keeps(module, MODEL)
    assert module.Port._fields == ("name", "shape", "dtype")
    assert module.StepTime._fields == ("name", "op", "precision", "seconds")
