"""Text is read and written with a named encoding. Windows' default is not UTF-8."""

import ast
import re

import pytest
from IPython.core.inputtransformer2 import TransformerManager
from lesson_files import LESSONS, ROOT

from loaderlab.course import authoring

NOT_TEXT_FILES = {"Image", "os", "tarfile", "gzip", "lab"}  # their `open` takes no text


def lacks_encoding(call):
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    if "encoding" in keywords:
        return False
    if name in ("read_text", "write_text"):
        return len(call.args) < (2 if name == "write_text" else 1)
    if name == "open":
        owner = getattr(call.func, "value", None)
        if getattr(owner, "id", None) in NOT_TEXT_FILES:
            return False
        mode = keywords.get("mode") or next(iter(call.args[0 if owner else 1 :]), ast.Constant("r"))
        return isinstance(mode, ast.Constant) and "b" not in mode.value
    return getattr(keywords.get("text"), "value", None) is True


def calls_without_encoding(source):
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    return [ast.unparse(call) for call in calls if lacks_encoding(call)]


def test_the_search_finds_each_way_to_leave_it_out():
    bad = ["open(p)", "p.open('w')", "p.read_text()", "p.write_text(t)", "run(c, text=True)"]
    good = ["open(p, 'rb')", "Image.open(p)", "p.read_text('utf-8')", "open(p, encoding='ascii')"]
    assert calls_without_encoding("\n".join(bad + good)) == bad


@pytest.mark.parametrize("folder", ["src", "tests", "benchmarks", "docs"])
def test_the_code_names_its_encodings(folder):
    found = {p: calls_without_encoding(p.read_bytes()) for p in (ROOT / folder).rglob("*.py")}
    assert {path.name: calls for path, calls in found.items() if calls} == {}


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_the_lessons_and_their_solutions_name_their_encodings(lesson):
    found = []
    for cell in authoring.read(lesson).cells:
        blocks = [cell.source] if cell.cell_type == "code" else []
        if "solution" in cell.metadata.get("tags", ()):
            blocks = re.findall(r"```python\n(.*?)```", cell.source, flags=re.S)
        for block in blocks:
            python = TransformerManager().transform_cell(block.removeprefix("%%importable"))
            found += calls_without_encoding(python)
    assert found == []
