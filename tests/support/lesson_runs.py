"""Run a lesson's cells in a kernel, and read what they showed."""

from nbformat.v4 import new_notebook

from loaderlab.course import authoring


def run(cells, errors_may_vanish=False):
    """Fill in the outputs of ``cells``. An error fails, and so does a ``raises`` without one."""
    notebook = new_notebook()
    notebook.cells = cells
    authoring.execute(notebook)
    missing = [] if errors_may_vanish else authoring.missing_errors(notebook)
    assert not missing, f"These cells raised no error: {missing}"


def shown(cell):
    """All the text of a cell's outputs."""
    outputs = cell.get("outputs", ())  # one print can arrive in several pieces
    texts = (o.get("text") or o.get("data", {}).get("text/plain", "") + "\n" for o in outputs)
    return "".join(texts).removesuffix("\n" if outputs and "data" in outputs[-1] else "")
