"""Build the site: ``python docs/site/build.py FOLDER``. It needs no network and runs no lesson.

The pages are copied to a temporary folder that has the repository's layout, so a relative link
leads to the same place on GitHub and here. FOLDER is replaced only by a build with no warning.
"""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote

import nbformat
from sphinx.cmd.build import build_main
from standalone import FOLDER, Home, write_standalone

from loaderlab.course.learner_copy import folded_answer

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MARKER = ".loaderlab-site"

# The menu. A page goes where it first matches, so a new one needs no entry of its own.
SECTIONS = {
    "Part I · The loader": ["notebooks/0[0-5]_*.ipynb"],
    "Part II · Memory": ["notebooks/0[6-9]_*.ipynb"],
    "Part III · At scale": ["notebooks/1[01]_*.ipynb"],
    "Part IV · In a real training run": ["notebooks/1[2-5]_*.ipynb"],
    "Part V · Real data": ["notebooks/*.ipynb"],
    "To keep at hand": ["docs/cheat-sheet.md", "docs/glossary.md"],
    "The library": [
        "docs/reference.md",
        "docs/watch.md",
        "docs/tracing.md",
        "docs/tuning.md",
        "docs/diagnose.md",
        "docs/findings.md",
        "docs/tensors.md",
        "docs/memory.md",
        "docs/tar-dataset.md",
    ],
    "Running the course": [
        "README.md",
        "docs/install.md",
        "docs/hosts.md",
        "docs/troubleshooting.md",
        "docs/teaching.md",
        "CHANGELOG.md",
        "docs/*.md",
    ],
}

STORED = """\
<p class="run">{buttons}</p>

```{{container}} stored
This page shows every output, so you see each result before you can predict it. To predict, move the
controls and have your answers checked, [run the lesson alone](../docs/hosts.md) or
[install the course](../README.md).
```"""

LINK = re.compile(r"""(?:\]\(|\b(?:src|srcset|href)=["'])([^\s)"'#]+)""")


def menu(root: Path) -> dict[str, list[Path]]:
    """Each section's pages, relative to ``root``."""
    captions: dict[Path, str] = {}
    for caption, patterns in SECTIONS.items():
        for pattern in patterns:
            for page in sorted(root.glob(pattern)):
                captions.setdefault(page.relative_to(root), caption)
    return {name: [page for page in captions if captions[page] == name] for name in SECTIONS}


def front_page(sections: dict[str, list[Path]]) -> str:
    parts = [(HERE / "index.md").read_text(encoding="utf-8")]
    for caption, pages in sections.items():
        # The README's own title is the name of the site.
        names = ["Quick start <README.md>" if p.stem == "README" else p.as_posix() for p in pages]
        options = [f":caption: {caption}", ":maxdepth: 1"]
        parts.append("\n".join(["```{toctree}", *options, "", *names, "```\n"]))
    return "\n".join(parts)


def is_for_a_kernel(cell: nbformat.NotebookNode) -> bool:
    return "claim" in cell.metadata.get("tags", ()) or cell.source.startswith("my_progress(")


def buttons(lesson: str, wheel: str, home: Home) -> str:
    links = [f'<a href="../{FOLDER}/{lesson}" download>Download the notebook</a>']
    if colab := home.colab(lesson):
        links.insert(0, f'<a href="{colab}">Open in Colab</a>')
    if not home.address:  # the notebook cannot fetch it
        links.append(f'<a href="../{FOLDER}/{wheel}" download>Download the package it needs</a>')
    return " ".join(links)


def for_reading(lesson: Path, buttons: str) -> nbformat.NotebookNode:
    """The lesson without what makes sense only beside a kernel."""
    notebook: nbformat.NotebookNode = nbformat.read(lesson, as_version=4)
    # IPython's lexer would leave the body of a %%importable cell without colours.
    notebook.metadata.language_info.pygments_lexer = "python"
    notebook.cells = [cell for cell in notebook.cells if not is_for_a_kernel(cell)]
    for cell in notebook.cells:
        tags = cell.metadata.setdefault("tags", [])
        if "answer" in tags:
            cell.source = folded_answer(cell.source)
        if "check" in tags:
            tags.append("remove-output")  # it always says "Not tried"
        if cell.cell_type == "code" and re.fullmatch(r'quiz\("\w+"\)', cell.source):
            tags.append("remove-input")
        for output in cell.get("outputs", ()):
            if html := output.get("data", {}).get("text/html"):
                output.data["text/html"] = html.replace(
                    "Run this cell to get its controls:", "In JupyterLab this picture has controls:"
                )
    title, _, opening = notebook.cells[0].source.partition("\n")
    notebook.cells[0].source = f"{title}\n\n{STORED.format(buttons=buttons)}\n\n{opening}"
    return notebook


def linked_files(root: Path, page: Path) -> list[Path]:
    """The repository's files that a Markdown page shows or links to, relative to ``root``."""
    links = LINK.findall((root / page).read_text(encoding="utf-8"))
    targets = [(root / page.parent / unquote(link)).resolve() for link in links if ":" not in link]
    return [path.relative_to(root) for path in targets if root in path.parents and path.is_file()]


def copy(path: Path, source: Path, target: Path) -> None:
    (target / path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / path, target / path)


def stage(root: Path, source: Path, html: Path, home: Home) -> None:
    """Fill Sphinx's ``source`` folder from the repository at ``root``."""
    sections = menu(root)
    pages = [page for section in sections.values() for page in section]
    lessons = [root / page for page in pages if page.suffix == ".ipynb"]
    wheel = write_standalone(lessons, html / FOLDER, home)
    for page in pages:
        copy(page, root, source)
        if page.suffix == ".ipynb":
            nbformat.write(for_reading(root / page, buttons(page.name, wheel, home)), source / page)
            continue
        for file in set(linked_files(root, page)) - set(pages):
            copy(file, root, source)
            copy(file, root, html)  # Sphinx does not follow the links inside raw HTML
    (source / "index.md").write_text(front_page(sections), encoding="utf-8")


def build(folder: Path, root: Path = ROOT, home: Home | None = None) -> int:
    """Build the site of the repository at ``root`` into ``folder``, and return an exit status."""
    folder, root = folder.resolve(), root.resolve()
    ours = folder.is_dir() and ((folder / MARKER).exists() or not any(folder.iterdir()))
    if folder.exists() and not ours:
        print(f"{folder} is not an earlier build of the site. Name a new folder.", file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory(prefix="loaderlab-site-") as scratch:
        source, html, doctrees = (Path(scratch, name) for name in ("source", "html", "doctrees"))
        stage(root, source, html, home or Home())
        options = ["--quiet", "--fail-on-warning", "--conf-dir", HERE, "--doctree-dir", doctrees]
        options += ["--define", f"repository={root}"]
        if status := build_main([str(argument) for argument in (*options, source, html)]):
            print(f"The build failed, and {folder} was left as it was.", file=sys.stderr)
            return status
        (html / MARKER).write_text("The next build replaces this whole folder.\n", encoding="utf-8")
        if folder.exists():
            shutil.rmtree(folder)
        shutil.copytree(html, folder)
    print(f"Open {(folder / 'index.html').as_uri()}")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build the course's static site.")
    parser.add_argument("folder", type=Path, help="where it goes; an earlier build is replaced")
    parser.add_argument("--address", default="", help="the URL at which it will be published")
    parser.add_argument(
        "--github", default="", help=f"OWNER/REPOSITORY/blob/BRANCH with the files of {FOLDER}/"
    )
    given = parser.parse_args()
    try:
        published = Home(given.address, given.github)
    except ValueError as error:
        parser.error(str(error))
    sys.exit(build(given.folder, home=published))
