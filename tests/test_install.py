"""The built package works on its own. Large dependencies are borrowed from this environment."""

import os
import re
import subprocess
import sys
from importlib.metadata import distribution

import pytest
from lesson_files import LESSONS, ROOT
from packaging.requirements import Requirement

pytestmark = pytest.mark.install


def run(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, encoding="utf-8", **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("loaderlab-*.whl"))


def git_url(_):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_starts_and_runs_a_lesson(source, tmp_path):
    target, work = tmp_path / "installed", tmp_path / "wörk here"
    work.mkdir()
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, source(tmp_path))
    outside = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(target)}}

    script = "from loaderlab.course.shipped import *; print(shipped_lessons()[0])"
    assert run(sys.executable, "-c", script, **outside).startswith(str(target))
    assert "ready" in run(sys.executable, "-m", "loaderlab", "check", **outside)
    run(sys.executable, "-m", "loaderlab", "start", "--no-launch", **outside)

    copies = sorted((work / "my-lessons").glob("*.ipynb"))
    assert [copy.name for copy in copies] == [lesson.name for lesson in LESSONS]
    assert (work / "my-lessons/glossary.md").exists()
    assert (target / "etc/jupyter/jupyter_server_config.d/loaderlab.json").exists()
    run(sys.executable, "-m", "loaderlab.course.authoring", copies[0], **outside)
    stored = target / "loaderlab/notebooks" / copies[0].name
    nbval = run(sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", stored, **outside)
    assert " passed" in nbval


INSTRUMENTS = """
import importlib.util, tarfile, torch, loaderlab
from loaderlab import memory

for course_only in ("IPython", "jupyterlab", "ipywidgets", "boto3", "moto", "matplotlib"):
    assert importlib.util.find_spec(course_only) is None, course_only

def make():
    return torch.utils.data.DataLoader(range(64), batch_size=8, shuffle=True, num_workers=2)

if __name__ == "__main__":
    traced = loaderlab.trace(make())
    assert len(list(traced)) == 8
    traced.save("trace.json")
    with tarfile.open("one.tar", "w") as tar:
        tar.add("trace.json")
    assert loaderlab.TarDataset("one.tar")[0]["__key__"] == "trace"
    x = torch.arange(6).view(2, 3).t()
    print(traced.summary(), traced.timeline(), loaderlab.layout(x), loaderlab.explain_view(x, 6))
    print(memory.reference_graph("x"), memory.object_bytes(1.5), memory.worker_memory(make()))
    assert loaderlab.diagnose(make()).ok
"""


def with_requirements(name):
    found = distribution(name)
    yield found
    for needed in map(Requirement, found.requires or ()):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            yield from with_requirements(needed.name)


def test_the_documented_line_adds_the_instruments_alone(tmp_path):
    """In an environment that holds torch and NumPy, linked from this one, and nothing else."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "training")
    python = tmp_path / "training/bin/python"
    [packages] = tmp_path.glob("training/lib/*/site-packages")
    for found in (*with_requirements("torch"), *with_requirements("numpy")):
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(found.locate_file(top))
    manual = (ROOT / "docs/install.md").read_text(encoding="utf-8")
    [line] = re.findall(r"^pip (install --no-deps .*)", manual, flags=re.M)
    run(sys.executable, "-m", "pip", "--python", python, *line.split(), cwd=ROOT)

    (tmp_path / "train.py").write_text(INSTRUMENTS, encoding="utf-8")
    assert "worker 1" in run(python, "train.py", cwd=tmp_path)
    assert "64" in run(python, "-m", "loaderlab", "diagnose", "train.py:make", cwd=tmp_path)
    run(python, "-m", "loaderlab", "watch", "--json", "report.json", "train.py", cwd=tmp_path)
    assert '"workers": 2' in (tmp_path / "report.json").read_text(encoding="utf-8")
