"""Loading, variables, checkpoints, reports, and what else the package installs."""

import html
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
import runnel

ROOT = Path(__file__).resolve().parents[2]
TRAINED = """input x: f32[n]; var w = 0.0
step = sgd(reduce_mean(square(w * x - 3 * x)), learning_rate=0.1)"""


def test_it_is_the_installed_package():
    folder = Path(runnel.__file__).parent
    assert ROOT not in folder.parents
    assert (folder / "py.typed").exists()
    command = Path(sys.executable).with_name("runnel")
    assert runnel.__version__ in subprocess.check_output([command, "--version"], text=True)


def test_each_format_loads(tmp_path):
    saved = runnel.load(ROOT / "tests/tensorflow/saved", tags=["serve"], lazy_weights=True)
    assert list(saved.inputs) == ["x"] and saved.metadata["tags"] == b"serve"
    frozen = ROOT / "bench/fashion_frozen.pb"
    graph = runnel.load(frozen)
    assert runnel.decode(frozen.read_bytes()).inputs == graph.inputs
    graph.save(tmp_path / "é.rnl")
    ((name, value),) = graph.inputs.items()
    feeds = {name: np.random.default_rng(0).integers(256, size=(2, *value.shape[1:])).tolist()}
    converted = runnel.Session(runnel.load(tmp_path / "é.rnl")).run(feeds=feeds)
    np.testing.assert_array_equal(converted, runnel.Session(graph).run(feeds=feeds))


def test_a_graph_lists_its_values(tmp_path):
    path = tmp_path / "m.rnl"
    path.write_text(
        "const sizes = [1]; const wide = false; const word = 'a'; input x: f32[batch, 3]\n"
        "if wide & (word == 'b c') { var w = zeros(sizes) }\ny = where(x > 0)"
    )
    graph = runnel.load(path, define={"sizes": (2, 5), "wide": True, "word": "b c"})
    assert graph.inputs == {"x": runnel.Value("x", "f32", ("batch", 3))}
    assert repr(graph.variables["w"]) == "w: f32[2, 5]"
    assert graph.find("y").shape == (None, 2)
    graph = runnel.load(path, define={"sizes": np.array([2, 5]), "wide": True, "word": "b c"})
    assert graph.variables["w"].shape == (2, 5)


def test_loading_errors():
    for call, status, part in [
        (lambda: runnel.load("missing.onnx"), "not_found", "missing.onnx"),
        (lambda: runnel.parse("y = rlu(1)"), "invalid_argument", "1:5: unknown op 'rlu'"),
        (lambda: runnel.Session(runnel.parse(""), thread=2), "not_found", "threads"),
    ]:
        with pytest.raises(runnel.Error, match=part) as failure:
            call()
        assert pickle.loads(pickle.dumps(failure.value)).status == status


def test_variables_and_checkpoints(tmp_path):
    graph, path = runnel.parse(TRAINED), tmp_path / "state.safetensors"
    with runnel.Session(graph) as session:
        for _ in range(50):
            session.run("step", {"x": [1, 2]})
        session.save(path, "epoch 50")
    other = runnel.Session(graph)
    assert other.restore(path) == "epoch 50"
    assert other.get_variable("w") == pytest.approx(3)
    other.set_variable("w", 7)
    with pytest.raises(runnel.Error):
        other.set_variable("w", [1, 2])
    assert other.run("w") == 7
    other.restore_weights(path)
    assert other.run("w") == pytest.approx(3)


def test_the_log_goes_to_pythons_stderr(capsys):
    runnel.Session(runnel.parse("y = random_uniform([1])"), log_device_placement=True).run("y")
    assert "/device:CPU:0" in capsys.readouterr().err


def test_a_report_is_a_table_and_a_picture():
    source = "input x: f32[n, n]; `</script><b>` = x @ x; y = `</script><b>` + 1  # {{scene}}"
    session = runnel.Session(runnel.parse(source), sim_gpus=["h100"], disable="none")
    report = session.explain(["y"], shapes={"x": [2**15, 2**15]})
    assert [copy["bytes"] for copy in report.copies] == [2**32, 2**32]
    assert re.search(r"</script><b> +matmul +/device:GPU:0", repr(report))
    assert "4 GiB" in repr(report)
    page = html.unescape(re.fullmatch(r'<iframe srcdoc="([^"<]*)".*', report._repr_html_())[1])
    assert "<b>`" not in page
    scene = json.JSONDecoder().raw_decode(page, page.index('{"title"'))[0]
    assert (scene["source"], scene["placements"][0]["report"]) == (source, report.data)


def test_a_profile_has_the_results():
    report = runnel.Session(runnel.parse("input x: f32[n]; y = -x")).profile("y", {"x": [1]})
    assert not report.totals["modelled"]
    assert report.results[0].tolist() == [-1]


def test_the_manual_runs(tmp_path):
    blocks = re.findall(r"```pycon\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert blocks
    (tmp_path / "manual.txt").write_text("\n".join(blocks))
    command = [sys.executable, "-m", "doctest", "-o", "ELLIPSIS", "manual.txt"]
    subprocess.run(command, cwd=tmp_path, check=True)


def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("RUNNEL_DISABLE", raising=False)
    notebook = nbformat.read(ROOT / "examples/python/placement.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("<iframe" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert "does not fit" in outputs[-1]["text"]
