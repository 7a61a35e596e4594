import sys

import pytest

import loaderlab.lessons
from loaderlab.course import catalog


@pytest.fixture
def add_lesson(tmp_path, monkeypatch):
    monkeypatch.setattr(loaderlab.lessons, "__path__", [str(tmp_path)])
    added = []

    def add(name, checkers):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
        (tmp_path / name / "checkers.py").write_text(checkers, encoding="utf-8")
        added.append(f"loaderlab.lessons.{name}")

    yield add
    for module in [module for module in sys.modules if module.startswith(tuple(added))]:
        del sys.modules[module]


def test_another_lessons_missing_package_does_no_harm(add_lesson):
    add_lesson("lacking", "import not_installed_anywhere")
    add_lesson("whole", "check_it = 1")
    assert catalog.find("checkers", "check_it") == 1
    assert catalog.find("checkers", "check_nothing") is None


def test_a_fault_of_ours_is_not_hidden(add_lesson):
    add_lesson("broken", "import loaderlab.gone")
    with pytest.raises(ModuleNotFoundError, match="loaderlab.gone"):
        catalog.find("checkers", "check_it")
