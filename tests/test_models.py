from autotune.codegen import Compiler
from autotune.core.machine import ISAS, host
from autotune.graph import read_model
from autotune.library.model_record import model_record
from tests.graph.builder import Builder


def test_a_model_from_a_cross_compiler_is_recorded_without_being_run(tmp_path):
    b = Builder()
    program = read_model(b.output(b("Relu", b.input(4))).save(tmp_path))
    other = "aarch64" if host().architecture == "x86_64" else "x86_64"
    compiler = Compiler(f"{other}-linux-gnu-gcc", "12", f"{other}-linux-gnu")
    record = model_record(tmp_path, program, compiler, ISAS["portable"], [1], is_narrow=False)
    assert "was not checked" in record.notes[0]
    assert [(step.label, step.seconds) for step in record.steps] == [("relu 4", {})]
