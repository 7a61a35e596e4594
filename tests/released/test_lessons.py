"""The lessons of each release still run against today's package.

A release's ``lessons.json`` holds its code cells, with each printed solution in place of its stub.
"""

import importlib
import json
import pickle
import re
from pathlib import Path

import pytest
from lesson_files import verdict
from lesson_runs import run
from nbformat.v4 import new_code_cell

from loaderlab.course.aliases import ALIASES

RELEASED = [
    pytest.param(cells, id=f"{path.parent.name}-{name}")
    for path in sorted(Path(__file__).parent.glob("*/lessons.json"))
    for name, cells in json.loads(path.read_bytes()).items()
]


@pytest.mark.released
@pytest.mark.parametrize("sources", RELEASED)
def test_a_released_lesson_runs_and_its_solutions_pass(sources):
    cells = [new_code_cell(source) for source in sources]
    run(cells)
    verdicts = [verdict(cell) for cell in cells if re.fullmatch(r'check\("\w+"\)', cell.source)]
    assert verdicts
    assert [found for found in verdicts if found["status"] != "passed"] == []


@pytest.mark.parametrize("sources", RELEASED)
def test_every_name_that_it_imports_is_still_there(sources):
    code = "\n".join(sources)
    imports = re.findall(r"^from loaderlab\S* import (?:\([^)]*\)|.*)", code, flags=re.M)
    assert imports
    names = {}
    exec("\n".join(imports), names)
    for module, attribute in re.findall(r"\b(repairs|shard_orders|storage|tars)\.(\w+)", code):
        assert module not in names or hasattr(names[module], attribute)


@pytest.mark.parametrize("old", ALIASES)
def test_an_alias_holds_the_very_objects_of_its_new_home(old):
    alias = importlib.import_module(f"loaderlab.course.{old}")
    for home in ALIASES[old]:
        new = importlib.import_module(f"loaderlab.{home}")
        own = [n for n, v in vars(new).items() if getattr(v, "__module__", "") == new.__name__]
        own = [name for name in own if name != "__annotate__"]  # Python 3.14 adds it
        assert own and all(getattr(alias, name) is getattr(new, name) for name in own)
    assert hasattr(alias, "__path__") == (not ALIASES[old])


def test_a_pickle_that_names_an_old_path_loads():
    assert pickle.loads(b"cloaderlab.course.repairs\nJitter\n.").__name__ == "Jitter"


def test_a_path_that_never_existed_is_still_an_error():
    with pytest.raises(ModuleNotFoundError, match=r"loaderlab\.course\.pictures\.nothing"):
        importlib.import_module("loaderlab.course.pictures.nothing")
