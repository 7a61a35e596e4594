"""A learner's copy of a lesson that installs the course itself, for Colab and other hosts."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import nbformat
from hatchling.builders.wheel import WheelBuilder
from nbformat.v4 import new_code_cell, new_markdown_cell
from needs import ROOT, needs

from loaderlab.course.learner_copy import lesson_for_learner

CELLS = Path(__file__).with_name("cells")
FOLDER = "standalone"  # in the site

OPENING = """\
**Run the next cell first.** It installs the course in this notebook's Python, and needs the \
network. It leaves the packages that are already here, such as torch, as they are.{wheel}"""
WHEEL_BY_HAND = " First put the file `{}` in this notebook's folder. In Colab, use the Files panel."
KEEPING = """\
A host such as Colab deletes your files when the session ends. The next cell downloads \
`my-progress.json`, which holds your verdicts. Give it to your teacher, or upload it to the folder \
of your next lesson before you run a check there."""


@dataclass(frozen=True)
class Home:
    """Where the site will be published. Colab opens a notebook from GitHub, and not from a site."""

    address: str = ""  # https://OWNER.github.io/REPOSITORY
    github: str = ""  # OWNER/REPOSITORY/blob/BRANCH, which holds the files of FOLDER

    def __post_init__(self) -> None:
        if self.address and not re.fullmatch(r"https?://[^\s\"'()<>?#]+", self.address):
            raise ValueError(f"The address must be like https://host/path; got {self.address!r}.")
        if self.github and not re.fullmatch(r"[\w.-]+/[\w.-]+/blob/[\w./-]+", self.github):
            raise ValueError(
                f"Name the branch as OWNER/REPOSITORY/blob/BRANCH; got {self.github!r}."
            )
        if self.github and not self.address:
            raise ValueError("In Colab a lesson gets the course from the site. Give its address.")

    def url(self, path: str) -> str:
        return self.address and f"{self.address.rstrip('/')}/{path}"

    def colab(self, lesson: str) -> str:
        folder = self.github.rstrip("/")
        return folder and f"https://colab.research.google.com/github/{folder}/{lesson}"


def write_standalone(lessons: list[Path], folder: Path, home: Home) -> str:
    """Fill ``folder`` with the wheel and the lessons' copies, and return the wheel's name."""
    folder.mkdir(parents=True)
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    name = Path(wheel).name
    for lesson in lessons:
        nbformat.write(standalone(lesson, name, home), folder / lesson.name)
    return name


def standalone(lesson: Path, wheel: str, home: Home) -> nbformat.NotebookNode:
    copy = lesson_for_learner(lesson.read_bytes(), solutions=True)
    notebook: nbformat.NotebookNode = nbformat.reads(copy.decode(), as_version=4)
    cells = notebook.cells
    packages = needs("\n".join(cell.source for cell in cells if cell.cell_type == "code"))
    for cell in cells:
        if cell.cell_type == "markdown":
            cell.source = _with_public_links(cell.source, home)

    course = home.url(f"{FOLDER}/{wheel}") or wheel
    table = json.dumps(packages, indent=4)
    source = f"{_code('install')}\n\n\ninstall({json.dumps(course)}, {table})"
    # Colab and Jupyter then show only the first line.
    folded = {"cellView": "form", "jupyter": {"source_hidden": True}}
    opening = OPENING.format(wheel="" if home.address else WHEEL_BY_HAND.format(wheel))
    cells[:0] = [
        new_markdown_cell(opening, id="about-install"),
        new_code_cell(f"# @title Install the course\n{source}", id="install", metadata=folded),
    ]
    source = f"# @title Download my progress\n{_code('download')}"
    end = max(at for at, cell in enumerate(cells) if cell.cell_type == "code") + 1
    cells[end:end] = [
        new_markdown_cell(KEEPING, id="about-download"),
        new_code_cell(source, id="download", metadata=folded),
    ]
    return notebook


def _code(name: str) -> str:
    return (CELLS / f"{name}.py").read_text(encoding="utf-8").strip()


def _with_public_links(text: str, home: Home) -> str:
    """No other file lies beside a lone notebook. With no address, a link becomes plain words."""

    def public(link: re.Match[str]) -> str:
        words, file, anchor = link.groups("")
        if file == "glossary.md":
            target = home.url(f"docs/glossary.html{anchor}")
        else:
            target = home.colab(file) or home.url(f"{FOLDER}/{file}")
        return f"[{words}]({target})" if target else words

    return re.sub(r"\[([^\[\]]+)\]\((glossary\.md|\d\d_\w+\.ipynb)(#[^)]*)?\)", public, text)
