import ast

import pytest

from loaderlab.lessons.bytecode import (
    draw_bytecode,
    draw_syntax_tree,
    draw_tokens,
    explore_bytecode,
)


@pytest.mark.parametrize("source", ["", "x", "y = f(x, k=[1])[0]\nif y:\n    del y  # note"])
def test_any_source_can_be_drawn_at_each_stage(source):
    tree = ast.parse(source)
    names = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    assert all(f"NAME:{name}" in draw_tokens(source).text for name in names)
    for drawn in (draw_syntax_tree(tree), draw_syntax_tree(tree.body)):
        assert drawn.text.count("Name ") == len(names)
    assert "RESUME" in draw_bytecode(compile(source, "<text>", "exec")).text


def test_an_inner_function_is_named_without_its_address():
    assert "<code of <lambda>>" in draw_bytecode(lambda: lambda: 1).text


def test_a_function_without_bytecode_is_refused():
    with pytest.raises(TypeError, match="abs has no bytecode"):
        draw_bytecode(abs)


def test_the_shortest_function_has_a_widget():
    assert "local variables after\nnone" in explore_bytecode(lambda: None).picture().text
