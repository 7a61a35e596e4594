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


def has_one():
    return machine.unmet_need(["needs-free-threading"]) is None


@pytest.mark.parametrize("status", [0, 127])
def test_a_shim_that_fails_does_not_count(install, status):
    assert not has_one()
    install("python3.14t", status)
    assert has_one() == (status == 0)


def test_the_variable_wins(install, monkeypatch):
    monkeypatch.setenv(machine.VARIABLE, install("mine", 0))
    assert has_one()
    install("python3.14t", 0)
    monkeypatch.setenv(machine.VARIABLE, "missing")
    assert not has_one()
