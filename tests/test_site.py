"""The static site, and the pages that sum up the course and the library."""

import inspect
import json
import re
import runpy
import subprocess
import sys
import zipfile
from importlib import import_module
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from lesson_files import LESSONS, ROOT
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from loaderlab.course import authoring
from loaderlab.course.learner_copy import ANSWER_TITLE

pytestmark = [pytest.mark.launches, pytest.mark.xdist_group("site")]  # so that it is built once
BUILD = ROOT / "docs/site/build.py"
DOCS = sorted(ROOT.glob("docs/*.md"))
# In a process of its own, because Sphinx changes global state. Any use of the network ends it.
OFFLINE = """
import os, pathlib, runpy, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print(event, arguments, file=sys.stderr, flush=True)
        os._exit(99)

sys.addaudithook(refuse)
sys.path.insert(0, os.path.dirname(sys.argv[1]))
sys.exit(runpy.run_path(sys.argv[1])["build"](*map(pathlib.Path, sys.argv[2:])))
"""


def build(folder, root=ROOT):
    command = [sys.executable, "-c", OFFLINE, BUILD, folder, root]
    return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")


def read(path):
    return path.read_text(encoding="utf-8")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


def parse(site):
    return {path: BeautifulSoup(read(path), "html.parser") for path in site.rglob("*.html")}


def addresses(page, selector):
    return [urlsplit(tag.get("href") or tag["src"]) for tag in page.select(selector)]


def dead_links(pages):
    ids = {path: {tag["id"] for tag in page.select("[id]")} for path, page in pages.items()}
    for path, page in pages.items():
        for link in addresses(page, "[href], [src]"):
            if link.scheme:
                continue
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            if not target.is_file() or unquote(link.fragment) not in {"", *ids.get(target, ())}:
                yield path.name, link.geturl()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site").resolve()
    result = build(folder)
    assert (result.returncode, result.stderr) == (0, "")
    return folder


@pytest.fixture(scope="module")
def pages(site):
    return parse(site)


def test_the_menu_holds_every_page_once(site, pages):
    sources = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS, *LESSONS]
    expected = [path.relative_to(ROOT).with_suffix(".html").as_posix() for path in sources]
    menu = addresses(pages[site / "index.html"], ".sidebar-tree a")
    assert sorted(link.path for link in menu) == sorted(expected)


def test_every_link_and_picture_leads_somewhere(pages):
    assert list(dead_links(pages)) == []


def test_reading_loads_nothing_from_the_network(site, pages):
    loaded = [link for page in pages.values() for link in addresses(page, "[src], link[href]")]
    assert loaded and [link.geturl() for link in loaded if link.netloc] == []
    for sheet in site.rglob("*.css"):
        assert not re.search(r"""(url\(|@import)\s*["']?(https?:)?//""", read(sheet)), sheet


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_keeps_its_pictures_and_folds_its_answers(lesson, site, pages):
    page = pages[site / "notebooks" / f"{lesson.stem}.html"].article
    cells = authoring.read(lesson).cells
    shown = [cell for cell in cells if "check" not in cell.metadata.get("tags", ())]
    shown = [cell for cell in shown if not cell.source.startswith("my_progress(")]
    outputs = [output.get("data", {}) for cell in shown for output in cell.get("outputs", ())]
    assert len(page.select(".output.text_html")) == sum("text/html" in data for data in outputs)
    assert len(page.select(".cell_output > img")) == sum("image/png" in data for data in outputs)

    solutions = [fold for fold in page.select("details") if fold.summary.text == "Solution"]
    assert len(solutions) == sum("solution" in cell.metadata.get("tags", ()) for cell in cells)
    assert all(fold.select(".highlight-python") for fold in solutions)
    answers = [fold for fold in page.select("details") if fold.summary.text == ANSWER_TITLE]
    assert len(answers) == sum("answer" in cell.metadata.get("tags", ()) for cell in cells)
    assert not page.select("details[open]")
    assert "Run this cell to get" not in page.text and "○ Not tried. " not in page.text
    text = re.sub(r"def test_.*(\n +.*)+", "", page.text)  # a test that the reader is to copy
    assert not re.search(r"^\s*assert ", text, flags=re.M)


def test_each_lesson_offers_its_copy_and_with_no_address_the_wheel_too(site, pages):
    [wheel] = site.glob("standalone/*.whl")
    assert "loaderlab/course/checking.py" in zipfile.ZipFile(wheel).namelist()
    for lesson in LESSONS:
        offered = addresses(pages[site / "notebooks" / f"{lesson.stem}.html"], ".run a")
        names = [link.path.removeprefix("../standalone/") for link in offered]
        assert names == [lesson.name, wheel.name]


def test_search_knows_prose_code_and_translations(site):
    index = json.loads(read(site / "searchindex.js").removeprefix("Search.setIndex(")[:-1])
    for word, page in [
        ("mlock", "05_pin_memory"),
        ("set_epoch", "02_samp"),
        ("샘플러", "glossary"),
    ]:
        found = index["terms"][word]
        numbers = found if isinstance(found, list) else [found]
        assert any(page in index["docnames"][number] for number in numbers)
    assert index["indexentries"]["copy-on-write"][0][1] == "term-copy-on-write"


def test_links_that_work_on_github_work_here_and_no_cell_runs(tmp_path):
    root, site = tmp_path / "wörk here", tmp_path.resolve() / "site"
    stored = new_output("stream", text="as stored")
    cells = [new_markdown_cell("# One"), new_code_cell("1 / 0", outputs=[stored])]
    notebook = new_notebook(cells=[*cells, new_code_cell("1 / 0")])
    authoring.clean(notebook)
    readme = "# Top\n\n[a](docs/new.md#a-b_c) [b](LICENSE) [the lessons](notebooks/) ![c](a.svg)"
    files = {"README.md": readme, "LICENSE": "MIT", "a.svg": "<svg/>", "docs/b.svg": "<svg/>"}
    files["docs/new.md"] = '# New\n\n## A `b_c`\n\n<img src="b.svg">\n\n[up](../README.md)'
    files["docs/hosts.md"] = "# Hosts"
    write(root, files | {"notebooks/00_start_here.ipynb": nbformat.writes(notebook)})
    write(site, {".loaderlab-site": "", "old.html": ""})

    result = build(site, root)

    assert result.returncode == 0, result.stderr
    pages = parse(site)
    assert site / "old.html" not in pages and list(dead_links(pages)) == []
    assert "the lessons" in pages[site / "README.html"].article.text
    assert "as stored" in pages[site / "notebooks/00_start_here.html"].text


def test_a_broken_link_fails_the_build_and_keeps_the_last_one(tmp_path):
    write(tmp_path, {"README.md": "# Top\n\n[gone](docs/gone.md)", "site/.loaderlab-site": ""})
    write(tmp_path, {"site/index.html": "earlier"})
    result = build(tmp_path / "site", tmp_path)
    assert result.returncode == 1 and "gone.md" in result.stderr
    assert read(tmp_path / "site/index.html") == "earlier"


def test_a_folder_of_other_files_is_refused(tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(BUILD.parent)
    write(tmp_path, {"notes.txt": "mine"})
    assert runpy.run_path(str(BUILD))["build"](tmp_path) == 2
    assert "not an earlier build" in capsys.readouterr().err
    assert read(tmp_path / "notes.txt") == "mine"


def test_each_glossary_term_has_a_lesson_that_uses_it_and_three_translations(site, pages):
    prose = {
        f"../notebooks/{lesson.stem}.html": pages[site / f"notebooks/{lesson.stem}.html"].article
        for lesson in LESSONS
    }
    prose = {address: " ".join(page.text.lower().split()) for address, page in prose.items()}
    glossary = pages[site / "docs/glossary.html"].article
    assert "model-translated" in glossary.text and glossary.select("tbody tr")
    for row in glossary.select("tbody tr"):
        term, _, lessons, *translations = row.select("td")
        assert [cell["lang"] for cell in translations] == ["ko", "zh-Hans", "ja"]
        assert not any(cell.text.isascii() for cell in translations), term.text
        stems = [word[:5] for word in re.findall(r"\w+", term.text.lower())]
        assert lessons.select("a"), term.text
        for link in lessons.select("a"):
            assert all(stem in prose[link["href"]] for stem in stems), (term.text, link.text)


@pytest.mark.parametrize("package", ["", ".diagnosis", ".tensors", ".memory", ".course"])
def test_the_reference_gives_each_public_name_with_its_real_arguments(package):
    reference = read(ROOT / "docs/reference.md")
    module = import_module(f"loaderlab{package}")
    for name in module.__all__:
        real = inspect.signature(getattr(module, name)).parameters.values()
        # A default that is a bare object() cannot be written down.
        plain = [p.replace(annotation=p.empty) for p in real if type(p.default) is not object]
        assert f"| `{name}{inspect.Signature(plain)}`" in reference or f"| `{name}` |" in reference
