import ast

import pytest

from loaderlab.lessons.bytecode import draw_syntax_tree, explore_bytecode


@pytest.mark.parametrize("source", ["", "x", "y = f(x, k=[1])[0]\nif y:\n    del y  # note"])
def test_any_source_can_be_drawn_as_a_tree(source):
    tree = ast.parse(source)
    names = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    for drawn in (draw_syntax_tree(tree), draw_syntax_tree(tree.body)):
        assert drawn.text.count("Name ") == len(names)


def test_the_shortest_function_has_a_widget():
    assert "local variables after\nnone" in explore_bytecode(lambda: None).picture().text


def test_long_values_are_cut_and_come_after_the_stacks():
    def first(rows):
        row = rows[0]
        return row

    picture = explore_bytecode(first, [["a long caption " * 9] * 9] * 9).picture()
    assert max(map(len, picture.text.splitlines()[:-1])) < 100
    assert picture.text.index("stack after") < picture.text.index("source")
    assert "9 in all" in picture.html  # for the pointer


def test_a_call_that_raises_opens_at_its_last_step():
    text = explore_bytecode(lambda sample: sample["label"], {"image": 0}).picture().text
    assert "The call then ends with KeyError" in text and "KeyError: 'label'" in text
    assert "stack before\n[{'image': 0}, 'label']" in text
