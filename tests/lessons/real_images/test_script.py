"""The lesson's whole script trains on a messy folder, and saves all that a server needs."""

import json
import runpy
import shutil
import subprocess
import sys

import pytest
import torch
from lesson_files import ROOT
from PIL import Image

from loaderlab.course import authoring
from loaderlab.lessons.real_images import photo_folder
from loaderlab.lessons.real_images.odd_files import ODD_FILES
from loaderlab.lessons.real_images.photos import photograph


@pytest.fixture
def path(tmp_path):
    cells = authoring.read(ROOT / "notebooks/16_real_images.ipynb").cells
    [source] = [c.source.removeprefix("%%importable\n") for c in cells if "def main(" in c.source]
    (tmp_path / "train.py").write_text(source, encoding="utf-8")
    return tmp_path / "train.py"


@pytest.fixture
def script(path, monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # more threads only wait for each other on so small a model
    yield runpy.run_path(str(path))
    torch.set_num_threads(threads)


def centres(script, paths, size):
    from torchvision.transforms.v2 import functional  # at the top, it would slow every test's fork

    photos = (functional.resize(script["load_photo"](path), size) for path in paths)
    return torch.stack([functional.pil_to_tensor(functional.center_crop(p, size)) for p in photos])


def test_the_saved_file_is_enough_to_name_the_validation_photos(script, tmp_path, capsys):
    root = shutil.copytree(photo_folder(odd_files=True), tmp_path / "photos")
    (root / "train/.ipynb_checkpoints").mkdir()
    accuracy = script["main"](root, workers=0, output=tmp_path / "model.pt")
    [left_out] = [line for line in capsys.readouterr().out.splitlines() if "left out" in line]
    assert "download.jpg" in left_out

    saved = torch.load(tmp_path / "model.pt")
    assert saved["classes"] == ["astronaut", "cat", "coffee", "rocket"]
    training = [path for path in root.glob("train/*/*") if path.name != "download.jpg"]
    pixels = centres(script, training, saved["size"]).transpose(0, 1).flatten(1) / 255
    assert saved["mean"] == pytest.approx(pixels.mean(1).tolist(), abs=1e-4)
    assert saved["std"] == pytest.approx(pixels.std(1).tolist(), abs=1e-4)

    model = script["make_model"](len(saved["classes"])).eval()
    model.load_state_dict(saved["weights"])
    paths = sorted(root.glob("val/*/*"))
    images = centres(script, paths, saved["size"]) / 255
    guesses = model(script["v2"].Normalize(saved["mean"], saved["std"])(images)).argmax(1)
    right = [saved["classes"][n] == p.parent.name for n, p in zip(guesses, paths, strict=True)]
    assert sum(right) / len(right) == accuracy >= 0.8


@pytest.mark.parametrize("name", ODD_FILES)
def test_it_reads_an_odd_file_as_a_viewer_shows_it(script, tmp_path, name):
    shown = ODD_FILES[name](photograph("coffee").resize((60, 40)), tmp_path / name)
    read = script["load_photo"](tmp_path / name)
    assert (read.mode, read.size, read.tobytes()) == ("RGB", (60, 40), shown.tobytes())


def test_a_class_that_only_validation_has_is_refused(script, tmp_path):
    for folder in ("train/cat", "val/dog"):
        (tmp_path / folder).mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(tmp_path / folder / "0.png")
    with pytest.raises(ValueError, match="dog"):
        script["main"](tmp_path)


@pytest.mark.launches
@pytest.mark.parametrize("start_method", [None, "spawn"])
def test_watch_finds_no_fault_and_no_risk(path, start_method):
    if start_method:
        guard = 'if __name__ == "__main__":\n'
        choice = f"    torch.multiprocessing.set_start_method({start_method!r})\n"
        source = path.read_text(encoding="utf-8")
        assert source.count(guard) == 1
        path.write_text(source.replace(guard, guard + choice), encoding="utf-8")
    watch = [sys.executable, "-m", "loaderlab", "watch", "--strict", "--json", "report.json"]
    job = subprocess.run([*watch, path, photo_folder(odd_files=True)], cwd=path.parent, timeout=600)
    report = json.loads(path.with_name("report.json").read_text(encoding="utf-8"))["report"]
    assert job.returncode == 0 and [f for f in report["findings"] if f["level"] != "note"] == []
    assert torch.load(path.with_name("model.pt"))["size"] == 64
