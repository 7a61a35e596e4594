"""Pictures of a syntax tree, of a call's steps, and of the libraries under an extension."""

import ast
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from loaderlab import draw
from loaderlab.lessons.bytecode.elf import needed_libraries
from loaderlab.lessons.bytecode.meanings import meaning
from loaderlab.lessons.bytecode.stepping import NULL, Recording, Step, record

LISTED = 24  # instructions that fit beside the stacks
SOURCE_LINES = 9  # around the current one
MAX_WIDTH = 60  # characters of a value, which then takes three lines of a stack at most


def draw_syntax_tree(node: ast.AST | list[ast.stmt]) -> draw.Picture:
    """Each node with its children, and the piece of source that it stands for."""
    roots = node if isinstance(node, list) else [node]
    return draw.picture("Syntax tree", *(_branch(root, "") for root in roots))


def _branch(node: ast.AST, role: str) -> draw.Piece:
    children = [
        _branch(child, field)
        for field, value in ast.iter_fields(node)
        for child in (value if isinstance(value, list) else [value])
        if isinstance(child, ast.AST) and not isinstance(child, ast.expr_context)
    ]
    colours = {ast.Name: draw.BLUE, ast.Constant: draw.GREEN}
    colour = draw.ORANGE if isinstance(node, ast.operator) else colours.get(type(node), draw.GREY)
    source = ast.unparse(node).strip().partition("\n")[0]
    label = [draw.muted(role), draw.chip(type(node).__name__, colour), draw.code(source)]
    return draw.tree(draw.row(*(part for part in label if part.text), gap=8), *children)


def explore_bytecode(
    function: Callable[..., Any], /, *arguments: Any, **keywords: Any
) -> draw.Explorer:
    """Really call ``function`` with these arguments, once, and move through it with a slider."""
    recording = record(function, *arguments, **keywords)
    last = len(recording.steps)
    if not last:
        raise RuntimeError("The function's body did not run. Did a cache or a debugger step in?")
    first = min(9, last) if recording.error is None else last
    return draw.explore(lambda step: draw_step(recording, step), step=draw.Slider(first, 1, last))


def draw_step(recording: Recording, number: int) -> draw.Picture:
    """Step ``number``, counted from 1, with the stack before and after it."""
    if not 1 <= number <= len(recording.steps):
        raise ValueError(f"The steps of {recording.call} go from 1 to {len(recording.steps)}.")
    step, *following = recording.steps[number - 1 : number + 1]
    after = following[0] if following else Step(step.position, (), step.variables)
    current = recording.instructions[step.position]
    frame = [_source(recording, current.line)]
    if recording.has_values:
        before = _pile("stack before", step.stack, step.stack)
        piles = before, _pile("stack after", after.stack, step.stack)
        rows = [(draw.code(name), _value(value, draw.BLUE)) for name, value in after.variables]
        variables = draw.table(rows) if rows else draw.muted("none")
        # The stacks come first, so that nothing of varying height can move them.
        frame.insert(0, draw.row(*piles, align="flex-end", gap=14))
        frame.append(_headed("local variables after", variables))
    # Without a width of its own, this column would be as wide as its longest line, and would then
    # drop below the listing.
    column = draw.element(draw.stack(*frame, gap=14), style="flex:1 1 280px;min-width:0")
    parts = [
        draw.row(draw.chip(current.name, draw.ORANGE), meaning(recording, number - 1), gap=8),
        draw.row(_listing(recording, step), column, gap=24, align="flex-start"),
    ]
    if recording.error is not None and not following:
        error = f"{type(recording.error).__name__}: {recording.error}"
        parts.append(draw.notice(draw.code(error), colour=draw.RED))
    return draw.picture(
        f"{_short(recording.call)}: step {number} of {len(recording.steps)}",
        *parts,
        note=_note(recording, step, after),
    )


def _short(text: str) -> str:
    return text if len(text) <= MAX_WIDTH else f"{text[: MAX_WIDTH - 1]}…"


def _value(text: str, colour: draw.Colour) -> draw.Piece:
    return draw.chip(_short(text), colour, hover=text if len(text) > MAX_WIDTH else "")


def _window(current: int, count: int, size: int) -> range:
    """``size`` positions out of ``count``, with ``current`` near the middle."""
    first = max(0, min(current - size // 2, count - size))
    return range(first, min(first + size, count))


def _source(recording: Recording, current: int | None) -> draw.Piece:
    shown = _window(current or 0, len(recording.source), SOURCE_LINES)
    lines = [_line(draw.code(recording.source[i]), i == current) for i in shown]
    return _headed("source", *lines or [draw.muted("Python did not keep it.")])


def _listing(recording: Recording, step: Step) -> draw.Piece:
    count = len(recording.instructions)
    lines = []
    for i in _window(step.position, count, LISTED):
        found = recording.instructions[i]
        text = _short(f"{i:2} {found.name} {found.argument}")
        lines.append(_line(draw.code(text), i == step.position))
    part = f" ({LISTED} of its {count} instructions)" if count > LISTED else ""
    return _headed(f"bytecode{part}", *lines)


def _note(recording: Recording, step: Step, after: Step) -> str:
    if not recording.has_values:
        return "The steps are real. The stack and the variables cannot be read in this Python."
    note = (
        "Recorded from the running interpreter, starting after RESUME. The top of a stack is at "
        "the top. Steps inside other calls are not shown. <Name> is an object of that class."
    )
    if NULL in step.stack + after.stack:
        note += " NULL is an entry that holds no object. In a call, it means that there is no self."
    return note


def _line(content: draw.Piece, current: bool) -> draw.Piece:
    fill = f"background-color:{draw.ORANGE.css(0.3)};" if current else ""
    marker = draw.element("▶" if current else " ", style="display:inline-block;width:16px")
    return draw.element(marker, content, style=f"{fill}padding:0 8px 0 4px;border-radius:3px")


def _headed(heading: str, *parts: draw.Piece) -> draw.Piece:
    return draw.stack(draw.muted(heading), *parts, gap=0)


def _pile(heading: str, stack: tuple[str, ...], older: tuple[str, ...]) -> draw.Piece:
    """What differs from ``older`` is coloured."""
    chips = [
        _value(value, draw.GREY if older[i : i + 1] == (value,) else draw.ORANGE)
        for i, value in enumerate(stack)
    ]
    pile = draw.element(
        *reversed(chips),
        style="display:flex;flex-direction:column;justify-content:flex-end;gap:3px;padding:4px;"
        "min-width:120px;max-width:220px;min-height:124px;overflow-wrap:break-word;"
        f"border:2px solid {draw.GREY.css(0.6)};border-top:none",
        text=f"[{', '.join(map(_short, stack))}]",
    )
    return _headed(heading, pile)


def draw_links(extension: Path, folder: Path) -> draw.Picture:
    """What ``extension`` links to, following the libraries that lie in ``folder``."""
    if sys.platform != "linux":
        return draw.notice("Not available here: this picture reads Linux's ELF libraries.")
    seen = {extension.name}

    def branch(path: Path) -> draw.Piece:
        children, cuda = [], []
        for name in needed_libraries(path):
            if name in seen:
                continue
            seen.add(name)
            if (folder / name).exists():
                children.append(branch(folder / name))
            elif name.startswith(("libcu", "libnv")):
                cuda.append(draw.chip(name, draw.GREEN))
        label = draw.row(draw.chip(path.name, draw.BLUE), draw.size(path.stat().st_size), gap=8)
        return draw.tree(label, *children, *([draw.row(*cuda)] if cuda else []))

    return draw.picture(
        "The libraries that each library asks for",
        branch(extension),
        note="Read from the installed files. Each library appears once. Libraries in other folders "
        "are left out, except NVIDIA's.",
    )
