import os
import sys

import pytest

from loaderlab.course import interpreters

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv(interpreters.VARIABLE, raising=False)

    def install(name, status):
        path = tmp_path / name
        path.write_text(f"#!/bin/sh\nexit {status}\n", encoding="utf-8")
        path.chmod(0o755)
        return str(path)

    return install


def test_a_shim_that_fails_is_passed_over(install):
    install("python3.14t", 127)
    assert interpreters.free_threaded_python() is None
    working = install("python3.13t", 0)
    assert interpreters.free_threaded_python() == working


def test_the_variable_wins_and_a_wrong_one_is_named(install, monkeypatch):
    install("python3.14t", 0)
    mine = install("mine", 0)
    monkeypatch.setenv(interpreters.VARIABLE, mine)
    assert interpreters.free_threaded_python() == mine
    monkeypatch.setenv(interpreters.VARIABLE, mine + "-missing")
    with pytest.raises(ValueError, match="not a free-threaded Python"):
        interpreters.free_threaded_python()


def test_a_failing_script_shows_its_error():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        interpreters.run_script(sys.executable, "1 / 0")
