import pytest

from loaderlab.course import packages, require
from loaderlab.lessons.start_here import environment

INDEX = ["--extra-index-url", "https://download.pytorch.org/whl/"]


def install(monkeypatch, **versions):
    monkeypatch.setattr(packages, "version", versions.__getitem__)
    monkeypatch.setattr(packages, "distributions", lambda name: versions.keys() & {name})


def test_what_is_missing_is_asked_of_this_environment():
    assert packages.missing("torch", "not-installed", "scikit-image") == ["not-installed"]


@pytest.mark.parametrize(
    ("torch", "build"),
    [("2.6.0", ""), ("2.13.0+cpu", "cpu"), ("2.9.1+cu126", "cu126"), ("2.6.0a0+df5bb", "")],
)
def test_torchvision_comes_with_the_installed_torch_pinned(torch, build, monkeypatch):
    install(monkeypatch, torch=torch)
    index = [INDEX[0], INDEX[1] + build] if build else []
    assert packages.pip_arguments("torchvision") == ["torchvision", f"torch=={torch}", *index]


def test_one_command_adds_all_that_is_missing_and_nothing_else(monkeypatch):
    install(monkeypatch, torch="2.8.0", tokenizers="1.0")
    require("tokenizers")
    with pytest.raises(ModuleNotFoundError) as stopped:
        require("torchvision", "tokenizers", "datasets")
    assert "%pip install torchvision datasets torch==2.8.0`" in str(stopped.value)


def test_the_check_of_the_machine_prints_that_command(monkeypatch):
    install(monkeypatch, **{"torch": "2.8.0", "scikit-image": "1", "datasets": "4"})
    monkeypatch.setattr(environment, "_workers", lambda: "not tried here")
    [row] = [row for row in environment.check_environment().rows if row.remedy]
    assert "-m pip install torchvision tokenizers torch==2.8.0`" in row.remedy
