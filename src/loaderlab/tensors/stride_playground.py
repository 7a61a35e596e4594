"""The stride playground: choose a shape, write a chain of steps, and see the storage."""

import math
import reprlib
from typing import Any

import torch

from loaderlab import draw
from loaderlab.draw.pieces import MONO
from loaderlab.tensors.chains import apply
from loaderlab.tensors.layout_picture import block_sections
from loaderlab.tensors.operations import SPLITS
from loaderlab.tensors.parsing import Step, parse_shape, parse_steps
from loaderlab.tensors.reading import reader_for
from loaderlab.tensors.selection import select_blocks
from loaderlab.tensors.strip_picture import scrolling

EXAMPLES = {
    "transpose": ("3, 4", ".transpose(0, 1)"),
    "slice": ("3, 4", "[1:, ::2]"),
    "expand": ("3, 4", "[:, :1].expand(3, 5)"),
    "permute": ("2, 2, 3", ".permute(2, 0, 1)"),
    "a view of a transpose": ("3, 4", ".t().view(2, 2, 3)"),
    "a view that fails": ("3, 4", ".t().view(12)"),
    "a reshape that copies": ("3, 4", ".t().reshape(2, 6)"),
    "contiguous, then view": ("3, 4", ".t().contiguous().view(-1)"),
    "sliding windows": ("8", ".unfold(0, 4, 2)"),
    "as_strided": ("12", ".as_strided((4, 3), (1, 4))"),
    "channels-last": ("1, 3, 2, 2", ".contiguous(memory_format=torch.channels_last)"),
    "a lost write": ("3, 4", ".t().reshape(-1)[::5] = -1"),
    "a billion elements": ("3, 4", "[0].expand(250_000_000, 4)"),
}
_PROMPT = "choose one"
_HELP = (
    "Write steps as in torch: an index such as [1:, ::2], a method such as .permute(1, 0), or a "
    "function such as torch.flip(x, [0]). Press Enter to draw again."
)
_ABOUT_T = (
    ".T reverses all the dimensions. Unless there are exactly 2, torch warns that this use will "
    "stop working. Use permute, or .mT to swap the last two."
)


def playground(shape: str = "3, 4", steps: str = ".t()[1:]") -> draw.Explorer:
    """A widget that applies ``steps`` to ``torch.arange`` in the given shape, and draws both."""
    if not isinstance(shape, str) or not isinstance(steps, str):
        raise TypeError('shape and steps are text, as in playground("3, 4", ".t()").')
    explorer = draw.explore(
        lambda example, shape, steps: draw_chain(shape, steps),
        example=draw.Choice(_PROMPT, [_PROMPT, *EXAMPLES]),
        shape=shape,
        steps=steps,
    )
    menu, *fields = explorer.controls.values()
    fields[0].layout.width = "200px"
    fields[1].layout.max_width = "95%"  # on a narrow screen

    def fill_in(_change: object) -> None:
        if menu.value in EXAMPLES:  # both at once: the old steps may not fit the new shape
            with fields[0].hold_trait_notifications(), fields[1].hold_trait_notifications():
                fields[0].value, fields[1].value = EXAMPLES[menu.value]

    def leave_example(_change: object) -> None:
        if EXAMPLES.get(menu.value) != tuple(field.value for field in fields):
            menu.value = _PROMPT

    menu.observe(fill_in, names="value")
    for field in fields:
        field.observe(leave_example, names="value")
    return explorer


def draw_chain(shape: str, steps: str) -> draw.Picture:
    """One frame. A step that fails is explained, and the picture shows the steps before it."""
    try:
        sizes, chain = parse_shape(shape), parse_steps(steps)
    except ValueError as error:
        return draw.notice(str(error), colour=draw.RED)
    x = tensor = torch.arange(math.prod(sizes), dtype=torch.float32).view(sizes)
    value: Any = x  # a step may give something other than a tensor, such as its strides
    rows, notices = [_row("x", x, "new")], []
    for step in chain:
        try:
            value = apply(step, value, x)
        except ValueError as error:
            notices.append(draw.notice(draw.code(step.text), str(error), colour=draw.RED))
            break
        if isinstance(value, torch.Tensor):
            same = value.untyped_storage() is tensor.untyped_storage()
            copied = draw.size(value.untyped_storage().nbytes())
            rows.append(_row(step.text, value, "same" if same else f"copy of {copied}"))
            tensor = value
        notices += _notices(step, value)
    shown = {"x": x} if len(rows) == 1 else {"x": x, "result": tensor}
    blocks = select_blocks({name: reader_for(data) for name, data in shown.items()})
    table = draw.table(rows, header=("step", "shape", "strides", "offset", "contiguous", "storage"))
    return draw.picture(
        "Stride playground",
        scrolling(table),
        *notices,
        *block_sections(blocks, addresses=False),
        note=_HELP,
    )


def _row(step: str, tensor: torch.Tensor, storage: str) -> list[draw.Piece | str]:
    numbers = (tuple(tensor.shape), tensor.stride(), tensor.storage_offset())
    return [
        draw.code(step),
        *(draw.element(str(number), style=f"{MONO};white-space:nowrap") for number in numbers),
        "yes" if tensor.is_contiguous() else "no",
        draw.chip(storage, draw.ORANGE if storage.startswith("copy") else draw.GREY),
    ]


def _notices(step: Step, value: Any) -> list[draw.Picture]:
    """What the table cannot say about a step that worked."""
    if isinstance(value, torch.Tensor):
        is_deprecated = step.name == "T" and value.dim() != 2
        return [draw.notice(_ABOUT_T, colour=draw.ORANGE)] if is_deprecated else []
    if isinstance(value, torch.UntypedStorage):
        words = f"a storage of {value.nbytes():,} bytes"
    elif step.name in SPLITS or (isinstance(value, tuple) and any(map(torch.is_tensor, value))):
        words = f"a tuple of {draw.count(len(value), 'view')}. An index such as [0] chooses one."
    else:
        words = reprlib.repr(value) if isinstance(value, list) else repr(value)
    return [draw.notice(draw.element(draw.code(step.text), f" gives {words}"))]
