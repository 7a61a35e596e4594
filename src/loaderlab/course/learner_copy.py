"""Turn a lesson into the notebook that a learner gets, in which no answer is on show."""

import json
import re
from collections.abc import Iterator
from typing import Any

from loaderlab.course.machine import unmet_need

Cell = dict[str, Any]

ANSWER_TITLE = "The answer, and why. Open this after you have predicted and run."
# Some text is true only when the copy has solutions. The comment shows nowhere.
_ONLY_WITH_SOLUTIONS = re.compile(r"<!-- with solutions -->(.*?)<!-- end -->", flags=re.S)


def lesson_for_learner(lesson: bytes, *, solutions: bool) -> bytes:
    notebook = json.loads(lesson)
    notebook["cells"] = [new for cell in notebook["cells"] for new in _cells(cell, solutions)]
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode() + b"\n"


def glossary_for_learner(glossary: bytes) -> bytes:
    """It lies beside the lessons. JupyterLab names a heading's anchor otherwise than the site."""

    def with_anchor(heading: re.Match[bytes]) -> bytes:
        name = b"-".join(re.findall(rb"\w+", heading[0].lower()))
        return b'<div id="%s"></div>\n\n%s' % (name, heading[0])

    return re.sub(rb"(?m)^## .*", with_anchor, glossary.replace(b"](../notebooks/", b"]("))


def folded_answer(source: str) -> str:
    return f"<details>\n<summary>{ANSWER_TITLE}</summary>\n\n{source}\n\n</details>"


def _cells(cell: Cell, solutions: bool) -> Iterator[Cell]:
    tags, source = cell["metadata"].get("tags", []), "".join(cell["source"])
    if "claim" in tags:
        return
    if cell["cell_type"] == "code":
        yield cell | {"outputs": _outputs(cell, source, tags), "execution_count": None}
        return
    source = source.replace("](../docs/glossary.md", "](glossary.md")
    source = _ONLY_WITH_SOLUTIONS.sub(r"\1" if solutions else "", source)
    if "answer" in tags:
        source = folded_answer(source)
    if "solution" not in tags:
        yield cell | {"source": source.splitlines(keepends=True)}
        return
    # A cell for each fold: a double click shows a cell's whole source.
    for number, fold in enumerate(re.findall(r"<details>.*?</details>", source, flags=re.S)):
        tag = "solution" if "<summary>Solution" in fold else "hints"
        if solutions or tag == "hints":
            own = {"id": f"{cell['id']}-{number}", "metadata": {"tags": [tag]}}
            yield cell | own | {"source": fold.splitlines(keepends=True)}


def _outputs(cell: Cell, source: str, tags: list[str]) -> list[dict[str, Any]]:
    """Only a quiz keeps its output, and an experiment that this machine cannot run."""
    kept: list[dict[str, Any]] = cell["outputs"]
    if kept and (need := unmet_need(tags)):
        note = f"This needs {need}. Here is its output from another machine, until you run it.\n"
        kept = [{"output_type": "stream", "name": "stdout", "text": [note]}, *kept]
    elif not source.startswith("quiz("):
        return []
    return [o | {"execution_count": None} if "execution_count" in o else o for o in kept]
