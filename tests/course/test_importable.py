import pickle
import traceback

import pytest
from IPython.core.error import UsageError
from torch.utils.data import DataLoader

from loaderlab.course.importable import import_cell, run_cell

BASE = """
class Base:
    def __len__(self): return 2
    def __getitem__(self, i): return f"{word} é {{i}}"
"""


def test_an_edited_cell_and_one_that_builds_on_it_reach_a_spawned_worker():
    notebook = import_cell(BASE.format(word="old"), {})
    old = notebook["Base"]()
    notebook |= import_cell(BASE.format(word="new"), notebook)
    notebook |= import_cell("class Child(Base): pass", notebook)
    loader = DataLoader(
        [old, notebook["Child"]()],
        batch_size=None,
        collate_fn=import_cell("def first(dataset): return dataset[0]", {})["first"],
        num_workers=1,
        multiprocessing_context="spawn",
    )
    assert list(loader) == ["old é 0", "new é 0"]


def test_an_unchanged_cell_runs_again_and_its_earlier_objects_can_still_be_sent(capsys):
    cell, notebook = "print('ran')\nseen = []\nclass Thing: pass", {}
    run_cell(cell, notebook)
    old = notebook["Thing"]()
    notebook["seen"].append(1)
    run_cell(cell, notebook)
    assert capsys.readouterr().out == "ran\nran\n" and notebook["seen"] == []
    assert type(pickle.loads(pickle.dumps(old))) is type(old) is not notebook["Thing"]


def test_an_edited_constant_reaches_the_cells_that_use_it_here_and_in_a_spawned_worker():
    notebook = {}
    for cell in ("STEP = 1", "def add(x): return x + STEP", "def twice(x): return add(add(x))"):
        assert run_cell(cell, notebook) == []
    run_cell("def apart(): return 0", notebook)
    assert run_cell("STEP = 10", notebook) == ["add", "twice"]
    options = {"num_workers": 1, "multiprocessing_context": "spawn"}
    loader = DataLoader([1], None, collate_fn=notebook["twice"], **options)
    assert [notebook["twice"](1)] == list(loader) == [21]


def test_a_cell_that_runs_again_leaves_alone_the_names_that_others_have_taken_over():
    notebook = {}
    for cell in ("N = 1", "def a(): return N\ndef b(): return N\nc = N", "def b(): return 0"):
        run_cell(cell, notebook)
    notebook["c"] = "mine"
    assert run_cell("N = 2", notebook) == ["a"]
    assert (notebook["a"](), notebook["b"](), notebook["c"]) == (2, 0, "mine")


def test_cells_that_use_each_other_run_once_each():
    notebook = {}
    for cell in ("WIDTH = 1", "def width(): return WIDTH"):
        run_cell(cell, notebook)
    assert run_cell("WIDTH = width() + 1", notebook) == ["width"]
    assert notebook["width"]() == notebook["WIDTH"] == 2


def test_an_earlier_cell_can_define_the_name_of_a_builtin():
    notebook = import_cell("def filter(sample): return sample > 0", {})
    assert import_cell("def keep(x): return filter(x)", notebook)["keep"](1) is True


def test_a_name_that_only_the_notebook_has_is_refused():
    with pytest.raises(UsageError, match="uses SIZE, np from the notebook"):
        import_cell(
            "def f(x):\n    return [np.ones(SIZE) for _ in x]", {"np": 1, "SIZE": 2, "x": 3}
        )


def test_errors_carry_the_cells_line_numbers():
    with pytest.raises(ZeroDivisionError) as raised:
        import_cell("a = 1\nb = a / 0", {})
    assert traceback.extract_tb(raised.tb)[-1].lineno == 3  # the magic is line 1
    with pytest.raises(SyntaxError) as raised:
        import_cell("a = 1\nb = = 2", {})
    assert raised.value.lineno == 3


def test_constants_and_imports_of_an_earlier_cell_reach_a_spawned_worker():
    notebook = import_cell("import math\nSIZE = 4\nNAMES = ['a']\nroot = math.sqrt", {})
    cell = "def facts(_): return root(SIZE), math.floor(2.5), NAMES[0]"
    options = {"num_workers": 1, "multiprocessing_context": "spawn"}
    loader = DataLoader([0], collate_fn=import_cell(cell, notebook)["facts"], **options)
    assert list(loader) == [(2.0, 2, "a")]


def test_a_constant_follows_its_cell_and_is_refused_once_the_notebook_changes_it():
    cell, notebook = "def size(): return SIZE", {}
    for size in (5, 6, 5):
        notebook |= import_cell(f"SIZE = {size}", notebook)
        assert import_cell(cell, notebook)["size"]() == size
    with pytest.raises(UsageError, match="uses SIZE from the notebook"):
        import_cell(cell, notebook | {"SIZE": 7})


@pytest.mark.parametrize(
    "opening",
    [
        "from __future__ import annotations\n\n",
        '"""é"""; from __future__ import annotations; x = 1  # why\n\n',
        "from __future__ import (division,\n    annotations)\n",
    ],
)
def test_a_cell_may_open_with_an_import_from_the_future_and_use_another_cell(opening):
    notebook = import_cell("SIZE = 4", {})
    share = import_cell(f"{opening}def share(n: Unknown): return SIZE / n", notebook)["share"]
    assert share(2) == 2 and share.__code__.co_firstlineno == 4


def test_names_from_a_star_import_are_the_cells_own_and_reach_later_cells():
    notebook = {"DataLoader": DataLoader}
    for _ in range(2):
        run_cell("from torch.utils.data import *\ndef make(): return DataLoader([1])", notebook)
    run_cell("def part(): return Subset([5, 6], [1])", notebook)
    assert len(notebook["make"]()) == 1 and notebook["part"]()[0] == 6
