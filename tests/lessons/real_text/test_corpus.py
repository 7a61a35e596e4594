import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from loaderlab.lessons.real_text import python_docs
from loaderlab.lessons.real_text.corpus import EXCERPT, documents, read_lines

WITHOUT_THE_LIBRARIES = """
import sys
sys.modules["datasets"] = sys.modules["tokenizers"] = None
from loaderlab.course import catalog
assert catalog.find("checkers", "check_text_loader")
assert catalog.find("quizzes", "workers_for_two_files")
"""


@pytest.mark.parametrize("files", [1, 3, 11])
def test_the_files_hold_each_document_once_in_order_and_in_equal_parts(files):
    parts = [read_lines(path) for path in sorted(python_docs(files))]
    assert len(parts) == files and sum(parts, []) == documents()
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


@pytest.mark.parametrize("files", [0, -1, 2.5, 10_000])
def test_an_impossible_number_of_files_is_refused(files):
    with pytest.raises(ValueError, match="whole number from 1 to 841"):
        python_docs(files)


@pytest.mark.skipif(sys.version_info[:3] != (3, 11, 7), reason="other versions have other text")
def test_the_excerpt_is_pythons_own_text():
    excerpt = runpy.run_path(str(Path(__file__).with_name("excerpt.py")))["excerpt"]
    assert excerpt() == EXCERPT.read_text(encoding="utf-8")


def test_its_licence_travels_with_it():
    licence = EXCERPT.with_name("docs-LICENSE.txt").read_text(encoding="utf-8")
    assert "Copyright (c) 2001-2023 Python Software Foundation" in licence
    assert "8. By copying, installing or otherwise using Python" in licence


def test_the_catalog_needs_neither_datasets_nor_tokenizers():
    command = [sys.executable, "-c", WITHOUT_THE_LIBRARIES]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
