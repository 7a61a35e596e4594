"""Execute lessons and store them clean. ``make refresh`` runs this module."""

import re
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

from loaderlab.course import minutes
from loaderlab.course.errors import NO_ERROR
from loaderlab.draw.widget import WIDGET_VIEW

_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def read(path: Path) -> NotebookNode:
    notebook: NotebookNode = nbformat.read(path, as_version=4)
    return notebook


def execute(notebook: NotebookNode) -> None:
    """Run All in a new kernel and an empty folder. An error in a cell is raised."""
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(
            notebook,
            timeout=300,
            record_timing=False,
            store_widget_state=False,
            resources={"metadata": {"path": folder}},
        ).execute()


def missing_errors(notebook: NotebookNode) -> list[str]:
    """The executed cells in which a ``with raises(...)`` block raised nothing."""
    return [cell.source for cell in notebook.cells if NO_ERROR in str(cell.get("outputs"))]


def clean(notebook: NotebookNode) -> None:
    """Drop what belongs to one kernel. A stored widget view would show "model not found"."""
    notebook.metadata = nbformat.from_dict(_METADATA)
    for cell in notebook.cells:
        tags = cell.metadata.get("tags")
        cell.metadata = nbformat.from_dict({"tags": tags} if tags else {})
        if cell.cell_type == "code":
            cell.outputs = _join_streams(cell.outputs)
            for output in cell.outputs:
                output.get("data", {}).pop(WIDGET_VIEW, None)


def _join_streams(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Printed text arrives in pieces that depend on timing. Join neighbours, and keep the order."""
    joined: list[NotebookNode] = []
    for output in outputs:
        if output.output_type == "stream" and joined and joined[-1].get("name") == output.name:
            joined[-1].text += output.text
        else:
            joined.append(output)
    for output in joined:
        if output.output_type == "stream":  # keep what a line that rewrites itself ends as
            output.text = re.sub(r".*\r(?!\n)", "", output.text)
    return [output for output in joined if output.get("text") != ""]


def refresh(path: Path) -> None:
    """The file is rewritten only after every cell has run."""
    notebook = read(path)
    execute(notebook)
    if cells := missing_errors(notebook):
        raise ValueError(f"{path}: this cell did not raise its error:\n{cells[0]}")
    clean(notebook)
    line = minutes.time_line(notebook.cells)
    for cell in notebook.cells:
        cell.source = minutes.LINE.sub(line, cell.source)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        began = time.perf_counter()
        refresh(Path(argument))
        print(f"{argument}: {time.perf_counter() - began:.1f} s")
