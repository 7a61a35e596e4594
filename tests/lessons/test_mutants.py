"""No small wrong version of a printed solution passes its check without a recorded reason."""

import os
import subprocess
import sys

import pytest
from lesson_files import LESSONS, ROOT


@pytest.mark.deep
@pytest.mark.skipif(not hasattr(os, "fork"), reason="each mutant runs in a fork of the lesson")
@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_every_mutant_is_refused_or_explained(lesson):
    command = [sys.executable, ROOT / "tests/support/mutate_solutions.py", lesson]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.endswith(f"{lesson.name}: 0 problems\n")
