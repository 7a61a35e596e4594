"""The notebook checks are worth something only if they reject what they should."""

import re
import subprocess
import sys

import nbformat
import pytest
from lesson_files import LESSONS, ROOT, tags
from lesson_runs import run
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from notebook_rules import empty_checks, spoilers, unanswered_predictions, weak_options

from loaderlab.course import authoring

NO_ERROR = "from loaderlab.course import raises\nwith raises(KeyError): pass"
PLOT = new_output("display_data", {"image/png": ""})
WIDGET = new_output("display_data", {authoring.WIDGET_VIEW: {}})


def cell(source="x", tags=(), count=1, outputs=()):
    metadata = {"tags": list(tags)}
    return new_code_cell(source, execution_count=count, metadata=metadata, outputs=list(outputs))


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (cell(count=None), "no execution count"),
        (cell("assert x", ["raises-exception", "nbval-ignore-output"]), "tag raises-exception"),
        (cell(tags=["nbval-ignore-ouptut"]), "unknown tag"),
        (cell(tags=["nbval-skip"]), "unknown tag"),
        (cell("# NBVAL_IGNORE_OUTPUT\nx"), "marker in a comment"),
        (cell(tags=["nbval-ignore-output"]), "no claim after it"),
        (cell("assert True", ["claim"]), "must assert something"),
        (cell("assert x", ["claim"], outputs=[PLOT]), "show nothing"),
        (cell("if x:\n    assert y"), "outside a claim cell"),
        (cell(outputs=[PLOT]), "a plot"),
        (cell(outputs=[WIDGET]), "widget view"),
        (cell(outputs=[new_output("stream", name="stderr", text="Warning")]), "warning"),
    ],
)
def test_an_empty_check_is_rejected(bad, problem):
    assert problem in " ".join(empty_checks(new_notebook(cells=[bad])))


def test_a_prediction_without_a_folded_answer_is_rejected():
    answer = new_markdown_cell("Three.", metadata={"tags": ["answer"]})
    cells = [cell('quiz("a")'), answer, cell('quiz("b")'), new_markdown_cell("## Next"), answer]
    found = unanswered_predictions(new_notebook(cells=[*cells, cell('quiz("c")')]))
    assert found == ['quiz("b")', 'quiz("c")']


def test_an_error_that_is_no_longer_raised_fails_the_run():
    with pytest.raises(AssertionError, match="with raises"):
        run([cell(NO_ERROR)])


def test_nbval_is_strict_and_sanitizes_nothing():
    assert len(weak_options("--nbval-lax --nbval-sanitize-with rules")) == 2
    for name in ("Makefile", "pyproject.toml", "conftest.py", ".ci/run"):
        assert weak_options((ROOT / name).read_text(encoding="utf-8")) == []


def test_a_changed_output_a_wrong_solution_and_a_missing_error_fail_the_lesson(tmp_path):
    notebook = authoring.read(LESSONS[0])
    notebook.cells = [c for c in notebook.cells if "machine" not in c.source]
    outputs = [output for c in notebook.cells for output in c.get("outputs", ())]
    printed = next(output for output in outputs if output.output_type == "stream")
    printed.text = printed.text.replace("80", "81")
    drawn = next(o for o in outputs if "top to bottom" in o.get("data", {}).get("text/html", ""))
    drawn.data["text/html"] = drawn.data["text/html"].replace(">90<", ">91<")
    [solution] = (c for c in notebook.cells if "solution" in tags(c))
    solution.source = solution.source.replace("(samples, batch_size=", "(samples[1:], ")
    notebook.cells.append(cell(NO_ERROR, ["nbval-ignore-output"]))
    nbformat.write(notebook, tmp_path / "changed.ipynb")

    command = [
        "pytest",
        "--nbval",
        "--answers",
        "-c",
        ROOT / "pyproject.toml",
        "-p",
        "lesson_plugin",
    ]
    result = subprocess.run(
        [sys.executable, "-m", *command, tmp_path / "changed.ipynb"],
        cwd=ROOT / "tests/support",
        capture_output=True,
        encoding="utf-8",
    )

    assert result.returncode == 1 and re.search(r"\b4 failed, ", result.stdout), result.stdout
    for failure in ("Cell outputs differ", "expected passed", "block raised nothing"):
        assert failure in result.stdout


@pytest.mark.parametrize(("where", "found"), [("before", 1), ("after", 0), ("taught", 0)])
def test_an_output_that_gives_a_solution_away_is_found(where, found):
    line = "return DataLoader(samples, batch_size=batch_size)"
    lesson = authoring.read(LESSONS[0])
    output = new_output("stream", text=f"Try this:\n    {line}\n")
    other = new_notebook(cells=[cell(line if where == "taught" else "x", outputs=[output])])
    assert len(spoilers([lesson, other] if where == "after" else [other, lesson])) == found


def test_a_line_that_rewrites_itself_is_stored_as_it_ends():
    texts = ["kept\r\n\rstep 1", "\rstep 2", "\r      \rdone\n"]
    erased = cell(outputs=[new_output("stream", text="\rstep 1\r      \r")])
    notebook = new_notebook(
        cells=[cell(outputs=[new_output("stream", text=t) for t in texts]), erased]
    )
    authoring.clean(notebook)
    assert [[o.text for o in c.outputs] for c in notebook.cells] == [["kept\r\ndone\n"], []]
