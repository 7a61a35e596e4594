"""The test that the lesson prints for the learner's own project."""

import re
import sys
from functools import partial

import pytest
from lesson_files import ROOT, exercises

from loaderlab.course import authoring

NEEDED = ("ROOT =", "class Photos", "class QuickPhotos", "def mended_loaders")


@pytest.mark.skipif(sys.platform != "linux", reason="its classes cannot be pickled")
def test_it_passes_with_the_solution_and_fails_on_the_scripts_flip():
    notebook = authoring.read(ROOT / "notebooks/15_your_training_script.ipynb")
    names = {"__name__": "lesson"}
    for cell in notebook.cells:
        if cell.cell_type == "code" and any(part in cell.source for part in NEEDED):
            exec(re.sub(r"^(%|print\(|draw_|warnings\.).*", "", cell.source, flags=re.M), names)
    text = "\n".join(cell.source for cell in notebook.cells)
    [snippet] = re.findall(r"```python\n(def test_.*?)```", text, flags=re.S)
    [solution] = (one.solution for one in exercises(notebook) if one.name == "flip_together")
    exec(solution + snippet, names)
    names["diagnose"] = partial(names["diagnose"], seconds=120)  # for a busy machine

    names["test_the_data_is_right"]()
    names["flip_together"] = names["random_flip"]
    with pytest.raises(AssertionError):
        names["test_the_data_is_right"]()
