"""Run each standalone lesson on Colab's versions, from its first cell, with its solutions.

``make test-all`` builds the environment, and names it with ``--colab``. Each lesson gets a layer
of its own over that, so no lesson can use what another has installed.
"""

import base64
import json
import os
import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import nbformat
import pytest
from lesson_files import LESSONS, ROOT, exercises, tags, verdict
from lesson_runs import shown
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell
from packaging.utils import canonicalize_name

from loaderlab.course import authoring
from loaderlab.draw.widget import STILL_NOTE, WIDGET_VIEW

pytestmark = [pytest.mark.deep, pytest.mark.xdist_group("colab")]

# Gives each control of the widget that was just shown another value, and back.
MOVE = """
def _move(explorer):
    frames = {explorer.canvas.value}
    for control in explorer.controls.values():
        old = control.value
        if hasattr(control, "options"):
            others = [value for _, value in control.options]
        elif hasattr(control, "min"):
            others = [control.min, control.max]
        else:
            others = [not old if isinstance(old, bool) else ""]
        for control.value in [*others, old]:
            frames.add(explorer.canvas.value)
    assert len(frames) > 1, "no control changed the picture"

_move(get_ipython().last_execution_result.result)
"""


def output_of(*command):
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def versions(python):
    listed = json.loads(output_of(python, "-m", "pip", "list", "--format=json"))
    return {canonicalize_name(package["name"]): package["version"] for package in listed}


@pytest.fixture(scope="module")
def colab(request):
    if not (folder := request.config.getoption("--colab")):
        pytest.skip("It needs --colab, and the environment that make test-all builds.")
    return Path(folder).absolute() / "bin/python"


@pytest.fixture(scope="module")
def site(colab, tmp_path_factory):
    """The address of the whole site, served on loopback."""
    folder = tmp_path_factory.mktemp("site")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        output_of(sys.executable, ROOT / "docs/site/build.py", folder, f"--address={address}")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield address
        server.shutdown()


@pytest.fixture
def python(colab, tmp_path, monkeypatch):
    """A new host, whose Python is the kernel called "host"."""
    output_of(colab, "-m", "venv", "--system-site-packages", "--without-pip", tmp_path / "host")
    python = tmp_path / "host/bin/python"
    output_of(python, "-m", "ipykernel", "install", "--name=host", "--sys-prefix")
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "host/share/jupyter"))
    monkeypatch.setenv("LOADERLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", f"127.0.0.1,{os.environ.get('no_proxy', '')}")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return python


def test_the_environment_has_the_published_versions(colab):
    text = Path(__file__).with_name("colab.txt").read_text(encoding="utf-8")
    pins = {canonicalize_name(n): v for n, v in re.findall(r"^(\S+)==(\S+)$", text, flags=re.M)}
    found = versions(colab)
    assert "ipywidgets" in pins and {name: found.get(name) for name in pins} == pins
    assert "loaderlab" not in found


def as_a_learner_runs_it(copy, stored):
    """With each solution typed in, each widget moved, and the stored lesson's claims put back."""
    solutions = {stored.cells[one.position].id: one.solution for one in exercises(stored)}
    after, shown_last = {}, None
    for cell in stored.cells:
        if "claim" in tags(cell):
            after.setdefault(shown_last, []).append(cell.source)
        else:
            shown_last = cell.id
            after[cell.id] = [MOVE] if STILL_NOTE in shown(cell) else []
    for cell in copy.cells:
        yield cell
        if cell.id in solutions:
            yield new_code_cell(solutions[cell.id])
        yield from map(new_code_cell, after.get(cell.id, ()))


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lone_lesson_runs_and_changes_no_version(lesson, site, python, tmp_path):
    with build_opener(ProxyHandler({})).open(f"{site}/standalone/{lesson.name}") as reply:
        notebook = nbformat.reads(reply.read().decode(), as_version=4)
    stored, before = authoring.read(lesson), versions(python)
    notebook.cells = list(as_a_learner_runs_it(notebook, stored))
    (tmp_path / "content").mkdir()
    where = {"metadata": {"path": tmp_path / "content"}}

    NotebookClient(notebook, kernel_name="host", timeout=600, resources=where).execute()

    after = versions(python)
    assert {name: after.get(name) for name in before} == before
    assert "loaderlab" in after and "jupyterlab" not in after
    assert authoring.missing_errors(notebook) == []
    checks = [verdict(cell) for cell in notebook.cells if "check" in tags(cell)]
    assert [one for one in checks if one["status"] != "passed"] == []
    assert [one["exercise"] for one in checks] == [one.name for one in exercises(stored)]

    models = notebook.metadata.widgets["application/vnd.jupyter.widget-state+json"]["state"]
    widgets = [cell.outputs[-1].data for cell in notebook.cells if STILL_NOTE in shown(cell)]
    views = {models[data[WIDGET_VIEW]["model_id"]]["model_name"] for data in widgets}
    assert views == {"VBoxModel"}

    [progress] = [cell for cell in notebook.cells if cell.source.startswith("my_progress(")]
    assert f"{len(checks)} of {len(checks)} exercise" in shown(progress)
    [download] = [cell for cell in notebook.cells if cell.id == "download"]
    [content] = re.findall(r'base64,(.*?)"', download.outputs[0].data["text/html"])
    (tmp_path / "ada.json").write_bytes(base64.b64decode(content))
    table = output_of(sys.executable, "-m", "loaderlab", "progress", tmp_path / "ada.json", "--csv")
    assert f",{lesson.stem},{len(checks)},0,0" in table
