import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from loaderlab.course import minutes


def test_words_code_and_exercises_are_counted_and_claims_are_not():
    solution = "```python\ndef f():\n\n    return [\n        1,\n    ]\n```" + " hint" * 900
    cells = [
        new_markdown_cell("word " * 299 + "[link](a long address) | --- |"),
        new_code_cell("from x import (\n    y,\n)\n" + "a = 1\n" * 10),
        new_code_cell("assert a\n" * 50, metadata={"tags": ["claim"]}),
        new_markdown_cell(solution, metadata={"tags": ["solution"]}),
    ]
    assert minutes.count(cells) == pytest.approx((2 + 1, 2 + 1.5))


def test_an_optional_section_ends_at_the_next_heading_of_its_level():
    sources = ["## 1", "### a (optional)", "x", "### b", "## 2 (optional)", "### c", "y", "## 3"]
    cells = [new_markdown_cell(source) for source in sources]
    assert [cell.source for cell in minutes.core_path(cells)] == ["## 1", "### b", "## 3"]
    assert "core path" in minutes.time_line(cells) and "core" not in minutes.time_line(cells[:1])
