import os

import pytest

from loaderlab.course import machine

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv(machine.VARIABLE, raising=False)

    def install(name, status):
        path = tmp_path / name
        path.write_text(f"#!/bin/sh\nexit {status}\n", encoding="utf-8")
        path.chmod(0o755)
        return str(path)

    return install


def test_a_shim_that_fails_is_passed_over(install):
    install("python3.14t", 127)
    assert machine.free_threaded_python() is None
    working = install("python3.13t", 0)
    assert machine.free_threaded_python() == working


def test_the_variable_wins_and_a_wrong_one_is_named(install, monkeypatch):
    install("python3.14t", 0)
    mine = install("mine", 0)
    monkeypatch.setenv(machine.VARIABLE, mine)
    assert machine.free_threaded_python() == mine
    monkeypatch.setenv(machine.VARIABLE, mine + "-missing")
    with pytest.raises(ValueError, match="not a free-threaded Python"):
        machine.free_threaded_python()
