import sys

import pytest

from loaderlab.lessons.gil import run_script


def test_a_failing_script_shows_its_error():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        run_script(sys.executable, "1 / 0")
