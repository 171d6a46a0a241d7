"""What a user stored with the first release opens whole. tests/formats checks each file format by itself."""

import html
import json
import shutil
import zipfile

import pytest

import autotune
from tests.formats.tools import V1
from tests.release.tools import (
    assert_right,
    check_kernels,
    check_model,
    command,
    kernels_of,
    layer_cases,
    needs_x86,
)


def problems_of(library):
    return [kernel["problem"] for kernel in kernels_of(library)]


def trials_of(library, index):
    trials = map(json.loads, (library / "trials.jsonl").read_text().splitlines())
    return [trial for trial in trials if trial["kernel"] == index]


def studies_of(project):
    return {path.stem for path in project.glob("generated/.studies/*.log")}


def check_both(out, project):
    check_kernels(out / "kernels")
    check_model(out / "net", project / "net.onnx")


def holds(new, old):
    """A later release may add keys to a record, at any depth."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return new == old


@needs_x86
def test_its_libraries_load_and_are_right(released):
    check_both(released / "generated", released)


def test_its_workload_and_its_model_give_new_libraries_that_are_right(released, rewritten):
    check_both(rewritten, released)
    pairs = zip(problems_of(rewritten / "kernels"), problems_of(released / "generated/kernels"), strict=True)
    assert [old for new, old in pairs if not holds(new, old)] == []


@needs_x86
def test_the_layers_that_it_saves_load_in_a_new_library(released, k, tmp_path):
    for number, (layer, x, expected) in enumerate(layer_cases(autotune.load(released / "generated/kernels"))):
        layer(x)  # packs the weights, so that the file holds its winner's layout
        layer.save(tmp_path / f"{number}.layer")
        assert_right(k.load_layer(tmp_path / f"{number}.layer")(x), expected)


def test_its_models_files_serve_a_new_library(released, rewritten, tmp_path):
    net = shutil.copytree(rewritten / "net", tmp_path / "net")
    shutil.copytree(released / "generated/net/model", net / "model", dirs_exist_ok=True)
    check_model(net, released / "net.onnx")


@pytest.mark.parametrize("name", ["kernels", "net"])
def test_its_folders_get_a_report(project, name):
    library = project / "generated" / name
    command("report", library, cwd=project)
    page = html.unescape((library / "report.html").read_text())
    assert [kernel["label"] for kernel in kernels_of(library) if kernel["label"] not in page] == []


def test_its_model_is_packed_as_a_wheel(project):
    command("wheel", "generated/net", cwd=project)
    (wheel,) = project.glob("dist/net-*-manylinux_*_x86_64.whl")
    with zipfile.ZipFile(wheel) as contents:
        assert (
            contents.read("net/model/weights.bin")
            == (project / "generated/net/model/weights.bin").read_bytes()
        )


@pytest.mark.release
def test_a_workload_with_every_op_and_field_tunes(library, tmp_path):
    folder = autotune.tune(V1 / "workload.toml", out=tmp_path, budget=0, threads=1)
    stored = map(json.loads, (V1 / "workload.jsonl").read_text().splitlines())
    found = [kernel["problem"] | {"count": kernel["count"]} for kernel in kernels_of(folder)]
    assert [old for new, old in zip(found, stored, strict=True) if not holds(new, old)] == []


@needs_x86
@pytest.mark.release
def test_its_folders_build_from_their_own_sources(project):
    out = project / "generated"
    (out / "kernels/src/support/mine").mkdir()
    (out / "kernels/src/support/mine/notes.c").write_text("#error too deep for its Makefile to compile\n")
    (out / "net/model/packed.bin").unlink()
    for name in ("kernels", "net"):
        shutil.rmtree(out / name / "lib")
        (out / name / "_declarations.py").unlink()
        command("build", out / name, cwd=project)
        assert {path.name for path in out.glob(f"{name}/lib/lib*")} == {f"lib{name}.a", f"lib{name}.so"}
    assert (out / "net/model/packed.bin").exists()
    check_both(out, project)


@needs_x86
@pytest.mark.release
def test_its_model_tunes_again_over_its_folder(project):
    command("tune", "net.onnx", "--isa=sse4", "--threads=1", "--budget=0", cwd=project)
    check_model(project / "generated/net", project / "net.onnx")
    assert list(project.glob("generated/net/**/*.yours")) == []


@needs_x86
@pytest.mark.release
def test_tuning_again_tries_its_winners_unchanged_and_keeps_the_users_file(project):
    library = project / "generated/kernels"
    old, old_studies = kernels_of(library), studies_of(project)
    assert any(x["variant"].get("cell") != x["default_variant"].get("cell") for x in old)
    (library / "notes.txt").write_text("mine")

    def portable(variant):
        """Of the blocks that span a whole matrix, a space has only the one that suits this CPU's L2."""
        return {name: value for name, value in variant.items() if name != "nc"}

    def untried():
        """A winner is tried right after the default, so a later match would be the search's luck."""
        return [
            kernel["label"]
            for index, kernel in enumerate(old)
            if not any(
                holds(trial["variant"], portable(kernel["variant"])) and trial["status"] == "ok"
                for trial in trials_of(library, index)[:3]
            )
        ]

    # With --retune, new studies start even if a kernel's code is unchanged. A slow machine needs more time.
    for options in (["--budget=12", "--retune"], ["--budget=30"], ["--budget=90"]):
        command("tune", "kernels.toml", "--isa=sse4", "--threads=1", *options, cwd=project)
        if not untried():
            break
    assert untried() == []

    def subjects(studies):
        return {name.rsplit("-", 2)[0] for name in studies}

    new_studies = studies_of(project) - old_studies
    assert studies_of(project) >= old_studies
    assert len(subjects(new_studies)) == len(old)
    assert subjects(new_studies) <= subjects(old_studies)

    check_kernels(library)
    assert (library / "notes.txt").read_text() == "mine"
    assert not (library / "src/support").exists()
    assert list(library.glob("**/*.yours")) == []
