"""AUTOTUNE_RECORD: what is recorded. How the file is shared is in test_tally.py."""

import os
import tomllib

import numpy as np
import pytest

import autotune
from autotune.library import Winner
from autotune.ops import BatchNorm, Conv2d, Expression, Function, Linear, Matmul, Mean, Pool, Softmax
from autotune.runtime import _workloads
from autotune.workload import read_workload
from tests.cases import GATE, PROBLEMS
from tests.tools import bind, run_python, target, write


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOTUNE_RECORD", str(tmp_path / "calls.toml"))
    return tmp_path / "calls.toml"


@pytest.fixture
def recording(library, file):
    return autotune.load(library)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def test_every_op_is_recorded_as_its_problem(recording, file):
    for problem in PROBLEMS:
        bind(recording, problem)[0]()
    assert [problem.entry() for problem in read_workload(file).counts] == [x.entry() for x in PROBLEMS]


def test_a_call_is_held_to_the_limit_on_memory_as_its_entry_is(recording, monkeypatch):
    sizes = []
    monkeypatch.setattr(recording._recorder, "excess", lambda entry, output, size: sizes.append(size))
    for problem in PROBLEMS:
        bind(recording, problem)
    assert sizes == [problem.bytes() for problem in PROBLEMS]


def awkward_calls(k, folder):
    """Bound calls that are not spelt as their problems are."""
    q, u = k.Quant(0.1), k.Quant(0.1, 3, np.uint8)
    norm = k.BatchNorm(ones(6), ones(6), layout="nchw")
    options = {"stride": (2, 1), "padding": (1, 0), "groups": 2, "layout": "nchw", "winograd": False}
    k.Conv2d(ones(6, 2, 3, 2), batchnorm=norm, activation=("leaky_relu", 0.1), **options).save(
        folder / "conv"
    )
    k.QLinear(ones(3, 4, dtype="i1"), 0.5, input=u, output=q, residual=q).save(folder / "linear")
    conv, linear = k.load_layer(folder / "conv"), k.load_layer(folder / "linear")
    x, b, c = ones(2, 3), ones(2, 3, dtype="i1"), ones(3, dtype="u1")
    return {
        Matmul(4, 6, 5, batch=6): k.matmul.bind(ones(2, 1, 4, 5), ones(3, 5, 6)),
        Matmul(1, 6, 5, batch=3, transpose_b=True): k.matmul.bind(ones(5), ones(3, 6, 5).mT),
        Matmul(4, 1, 5, transpose_a=True): k.matmul.bind(ones(5, 4).T, ones(5)),
        Matmul(1, 1, 3, dtype="uint8", other_dtype="uint8"): k.matmul.bind(c, c),
        Linear(6, 3, 4, ("clip", -0.1, np.inf)): k.Linear(ones(3, 4), activation=("clip", -0.1, 1e39)).bind(
            ones(2, 3, 4)
        ),
        Linear(1, 3, 4, "leaky_relu"): k.Linear(ones(3, 4), activation="leaky_relu").bind(ones(4)),
        Conv2d((1, 4, 5, 5), 6, (3, 2), activation=("leaky_relu", 0.1), residual=True, **options): conv.bind(
            ones(1, 4, 5, 5), residual=ones(1, 6, 3, 4)
        ),
        Linear(2, 3, 4, dtype="uint8", out_dtype="int8"): linear.bind(ones(2, 4, dtype="u1")),
        Linear(2, 3, 4, residual=True, dtype="uint8", other_dtype="int8", out_dtype="int8"): linear.bind(
            ones(2, 4, dtype="u1"), residual=b
        ),
        BatchNorm((2, 6), "nchw"): norm.bind(ones(2, 6)),
        Function("subtract", (), (2, 3)): k.subtract.bind(1, x),
        Function("exp", ()): k.exp.bind(2.0),
        Function("leaky_relu", (2, 3)): k.leaky_relu.bind(x),
        Function("clip", (2, 3), shapes={"high": (3,)}): k.clip.bind(x, 0, ones(3)),
        Function("tanh", (2, 3)): k.quantized(k.tanh, inputs=[None], output=None).bind(x),
        Expression("gate", GATE, (2, 3), shapes={"a": (2, 1), "b": (3,), "c": ()}): k.gate.bind(
            ones(2, 1), ones(3), 1
        ),
        Function("clip", (2, 3), dtype="int8", shapes={"high": (3,)}, dtypes={"high": "uint8"}): k.quantized(
            k.clip, inputs=[q, None, u], output=q
        ).bind(b, 0, c),
        Expression("gate", GATE, (2, 3), dtypes={"c": "int8"}): k.quantized(
            k.gate, inputs=[None, None, q], output=None
        ).bind(x, x, b),
        Mean((2, 3), (0, 1)): k.mean.bind(x, None, keepdims=True),
        Mean((2, 3), ()): k.mean.bind(x, ()),
        Mean((2, 3, 4), (0, 2)): k.mean.bind(ones(2, 3, 4), (-1, 0)),
        Softmax((2, 3), 0): k.softmax.bind(x, -2),
        Pool("max_pool2d", (1, 4, 4, 2), 2): k.max_pool2d.bind(ones(1, 4, 4, 2), 2, stride=2),
    }


def test_recorded_calls_are_tuned_afterwards_and_recorded_no_more(recording, file, tmp_path):
    calls = awkward_calls(recording, tmp_path)
    for call in calls.values():
        assert call.source == "default"
        call()
    workload = read_workload(file)
    assert list(workload.counts.items()) == [(problem, 1) for problem in calls]

    tuned, before = autotune.load(autotune.tune(file, out=tmp_path, budget=0, threads=1)), file.read_bytes()
    for problem, call in awkward_calls(tuned, tmp_path).items():
        assert call.source == "tuned", problem.label()
        call()
    assert file.read_bytes() == before


def test_each_run_counts_once_whichever_path_it_takes(recording, file):
    x = ones(4, 4)
    unused, call = recording.exp.bind(x), recording.relu.bind(x)
    for _ in range(11):
        assert isinstance(call, recording.Bound) and call().shape == (4, 4)
    recording.relu(x)
    recording.relu(x, out=x)
    recording.relu(x.T)
    recording.relu(x, out=ones(4, 8)[:, ::2])
    with pytest.raises(ValueError, match="out has shape"):
        recording.relu(x, out=ones(3))
    recording.set_num_threads(1)
    recording.relu(x)
    assert unused.source == "default"
    assert read_workload(file).counts == {Function("relu", (4, 4)): 16}


def test_empty_calls_are_left_out(recording, file):
    recording.add(ones(0, 3), ones(3))
    recording.matmul(ones(2, 0), ones(0, 3))
    recording.matmul(ones(0, 3), ones(3, 3))
    recording.Linear(ones(3, 0))(ones(2, 0))
    recording.Linear(ones(0, 3))(ones(2, 3))
    recording.Conv2d(ones(1, 1, 1, 1), padding=1)(ones(1, 0, 2, 1))
    recording.mean(ones(0, 3), 0)
    assert not file.exists()


def test_a_call_beyond_a_workloads_limits_is_left_out_with_one_warning(recording, file):
    side = int(_workloads.MAX_PADDED_VALUES**0.5)
    conv = recording.Conv2d(ones(1, 1, 1, 1), stride=side, padding=side)
    with pytest.warns(RuntimeWarning, match="a call of conv2d is left out.*padded images") as caught:
        assert conv(ones(1, 1, 1, 1)).sum() == conv(ones(1, 1, 1, 1)).sum() == 1
        recording.relu(ones(3))
    assert len(caught) == 1
    assert read_workload(file).counts == {Function("relu", (3,)): 1}


def test_two_libraries_share_the_file_and_the_first_meaning_of_a_name_stays(recording, file, tmp_path):
    near, own = Matmul(8, 8, 8), [Expression("gate", "a - b", (3,)), Expression("twice", "2 * x", (3,))]
    winners = [Winner(near, 1, near.default(target()))]
    other = autotune.load(write(tmp_path / "other", winners, thread_counts=[1], problems=own))
    for k in (recording, other):
        k.matmul(ones(8, 8), ones(8, 8))
        k.matmul(ones(9, 8), ones(8, 8))
    recording.gate(1, 2, 3)
    with pytest.warns(RuntimeWarning, match='gives the name "gate" to another expression'):
        assert other.gate(1, 2) == -1
    # No entry can name these two activations.
    for activation in ("twice", ("leaky_relu", np.nan)):
        other.Linear(ones(2, 2), activation=activation)(ones(2))
    expected = {near: 1, Matmul(9, 8, 8): 2, Expression("gate", GATE, ()): 1, Linear(1, 2, 2): 2}
    assert read_workload(file).counts == expected


def test_processes_and_threads_add_up_however_they_end(library, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    code = """
        import multiprocessing, signal, subprocess, threading
        os.chdir("elsewhere")
        shared = k.relu.bind(np.ones(3, "f"))

        def work(own):
            for _ in range(200):
                shared()
                k.exp(np.ones(own, "f"))

        threads = [threading.Thread(target=work, args=[own]) for own in (1, 2)]
        for thread in threads:
            thread.start()
        if not (child := os.fork()):
            work(3)
            os.kill(os.getpid(), signal.SIGKILL)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(work, [4, 5, 5])
        subprocess.run([sys.executable, "-c", "import kernels; kernels.exp(1)"], check=True)
        for thread in threads:
            thread.join()
        os.waitpid(child, 0)
        os._exit(0)
    """
    environment = os.environ | {"AUTOTUNE_RECORD": "mes appels é.toml", "PYTHONPATH": str(library.parent)}
    run_python(library, code, first=f"os.chdir({str(tmp_path)!r})", env=environment)
    expected = {Function("exp", (own,)): 400 if own == 5 else 200 for own in range(1, 6)}
    expected |= {Function("relu", (3,)): 1200, Function("exp", ()): 1}
    assert read_workload(tmp_path / "mes appels é.toml").counts == expected


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent/calls.toml", "No such file"),
        (".", "Is a directory"),
        ("mine.toml", "not a recorded workload"),
    ],
)
def test_a_file_that_cannot_be_written_gives_one_warning(library, tmp_path, monkeypatch, name, cause):
    (tmp_path / "mine.toml").write_text('name = "mine"\n')
    monkeypatch.setenv("AUTOTUNE_RECORD", str(tmp_path / name))
    k = autotune.load(library)
    with pytest.warns(RuntimeWarning, match=f"recording has stopped: .*{cause}") as caught:
        assert (k.add(1, 2), k.negative.bind(4)()) == (3, -4)
    assert len(caught) == 1
    assert [tomllib.loads(path.read_text()) for path in tmp_path.iterdir()] == [{"name": "mine"}]


@pytest.mark.filterwarnings("error")
def test_that_warning_is_never_an_error(recording, file, capsys):
    file.mkdir()
    assert recording.add(1, 2) == 3
    assert capsys.readouterr().err == f"AUTOTUNE_RECORD={file}: recording has stopped: Is a directory\n"


def test_without_the_variable_nothing_stands_between_a_call_and_c(library, monkeypatch):
    monkeypatch.setenv("AUTOTUNE_RECORD", "")
    k = autotune.load(library)
    assert not hasattr(k, "_recorder") and "__call__" not in vars(k.Bound)
    assert k._functions._run.__name__ == "run"
