"""What the standalone copies hold. test_colab.py runs them."""

import re
import runpy
import subprocess
import sys
from importlib import import_module
from types import SimpleNamespace

import nbformat
import pytest
from lesson_files import LESSONS, ROOT, learner_cells

from loaderlab.course import verdicts

SITE = ROOT / "docs/site"
WHEEL = "loaderlab-1-py3-none-any.whl"
ADDRESS, GITHUB = "https://example.org/course/", "ada/course/blob/standalone"


@pytest.fixture
def site(monkeypatch):
    monkeypatch.syspath_prepend(SITE)
    return import_module("standalone")


def links(notebook):
    text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    return re.findall(r"\]\((\S+?)\)", re.sub(r"```.*?```|`.*?`", "", text, flags=re.S))


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_it_is_the_learners_copy_and_links_no_file_beside_it(lesson, site):
    notebook = site.standalone(lesson, WHEEL, site.Home())
    nbformat.validate(notebook)
    first, *code, last = (cell for cell in notebook.cells if cell.cell_type == "code")
    assert (first.id, last.id) == ("install", "download")
    assert code == [cell for cell in learner_cells(lesson) if cell.cell_type == "code"]
    assert f'install("{WHEEL}"' in first.source and WHEEL in notebook.cells[0].source
    assert [link for link in links(notebook) if not link.startswith("https://")] == []


@pytest.mark.parametrize(
    ("github", "folder"),
    [("", f"{ADDRESS}standalone"), (GITHUB, f"https://colab.research.google.com/github/{GITHUB}")],
)
def test_with_an_address_the_next_lesson_is_standalone_too(github, folder, site):
    home = site.Home(ADDRESS, github)
    notebook = site.standalone(LESSONS[0], WHEEL, home)
    assert f'install("{ADDRESS}standalone/{WHEEL}"' in notebook.cells[1].source
    assert {f"{ADDRESS}docs/glossary.html", f"{folder}/{LESSONS[1].name}"} <= set(links(notebook))
    buttons = import_module("build").buttons(LESSONS[1].name, WHEEL, home)
    assert (f'"{folder}/{LESSONS[1].name}">Open in Colab' in buttons) == bool(github)


@pytest.mark.parametrize(
    "settings", [("example.org", ""), ('https://a"b', ""), ("", GITHUB), (ADDRESS, "ada/course")]
)
def test_a_setting_that_would_give_a_dead_link_is_refused(settings, site):
    with pytest.raises(ValueError):
        site.Home(*settings)


def test_a_lesson_needs_what_it_or_its_helpers_import_and_what_it_requires(site):
    def extra(code):
        return set(site.needs(code)) - set(site.needs(""))

    assert {"torch", "ipywidgets", "filelock"} <= set(site.needs(""))
    assert not {"jupyterlab", "nbval", "loaderlab", "moto"} & set(site.needs(""))
    assert extra("import os\nfrom skimage import data") == {"scikit-image"}
    assert extra('require("torchvision", "tokenizers")') == {"torchvision", "tokenizers"}
    assert {"moto", "flask-cors", "wids"} <= extra("from loaderlab.lessons.tar_shards import x")
    assert site.needs("import wids")["wids"].endswith("sys_platform != 'win32'")


def test_pip_gets_only_what_is_missing_and_may_change_nothing(monkeypatch):
    listed, asked = "Flask_Cors==3.0\nipywidgets==7.7.1\ntorch==2.11.0+cpu\n", []

    def pip(command, **_):
        if "--constraint" in command:
            at = command.index("--constraint")
            with open(command[at + 1], encoding="utf-8") as file:
                asked.append((file.read(), command[at + 2 :]))
        return SimpleNamespace(returncode=0, stdout=listed)

    monkeypatch.setattr(subprocess, "run", pip)
    wanted = {"flask-cors": "flask-cors>=4", "ipywidgets": "ipywidgets>=8", "moto": "moto[s3]"}
    runpy.run_path(str(SITE / "cells/install.py"))["install"](WHEEL, wanted)
    assert asked == [(listed, ["moto[s3]"])]


def test_a_missing_wheel_stops_the_first_cell(tmp_path):
    install = runpy.run_path(str(SITE / "cells/install.py"))["install"]
    with pytest.raises(RuntimeError, match="does not exist"):
        install(str(tmp_path / WHEEL), {})


def test_colab_is_asked_for_the_download_once_there_is_a_verdict(monkeypatch, tmp_path, capsys):
    asked = []
    colab = SimpleNamespace(files=SimpleNamespace(download=asked.append))
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    monkeypatch.setattr(verdicts, "own_folder", lambda: tmp_path)
    runpy.run_path(str(SITE / "cells/download.py"))
    assert "nothing to download" in capsys.readouterr().out
    verdicts.remember("first_loader", "passed")
    runpy.run_path(str(SITE / "cells/download.py"))
    assert asked == [str(tmp_path / verdicts.FILE)]
