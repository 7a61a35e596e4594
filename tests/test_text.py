"""A name that holds an escape code or a line break cannot forge a line of a picture or an error."""

import pytest
import torch

from loaderlab import draw, explain_view, layout, memory
from loaderlab.text import printable

NAME = "a\x1b[2J\r\nforged"
Odd = type(NAME, (), {"__call__": lambda self, item: item})


def is_plain(text):
    return not {"\x1b", "\r"} & set(text) and "\nforged" not in text.replace(" ", "")


def test_only_what_a_terminal_would_obey_is_escaped():
    assert printable("猫\u3000é 👩\u200d🔬") == "猫\u3000é 👩\u200d🔬"
    assert printable("\x9b\u2028\u202e\udcff\t") == r"\x9b\u2028\u202e\udcff\t"


def test_a_picture_keeps_its_own_lines_and_no_other_control_code():
    assert draw.notice("one\ntwo\x1b[2J\r").text == "one\ntwo\\x1b[2J\\r"


@pytest.mark.parametrize(
    "picture",
    [
        lambda: layout(**{NAME: torch.ones(2)}),
        lambda: memory.address_map({NAME: Odd()}),
        lambda: memory.object_bytes(Odd()),
        lambda: memory.reference_graph("x", namespace={"x": {NAME: Odd()}}),
        lambda: memory.reference_graph(NAME, namespace={NAME: []}),
        lambda: memory.list_capacity([Odd()]),
        lambda: memory.thread_timeline(Odd(), [1]),
    ],
)
def test_a_picture_shows_a_name_as_text(picture):
    assert is_plain(repr(picture()))


@pytest.mark.parametrize(
    "call", [layout, lambda x: explain_view(x, 1), memory.list_capacity, memory.worker_memory]
)
def test_an_error_shows_a_name_as_text(call):
    with pytest.raises(TypeError, match="forged") as caught:
        call(Odd())
    assert is_plain(str(caught.value))
