"""Pictures of the way from source to evaluation, and of the libraries under an extension."""

import ast
import dis
import io
import sys
import tokenize
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any

from loaderlab import draw
from loaderlab.lessons.bytecode.elf import needed_libraries
from loaderlab.lessons.bytecode.meanings import meaning
from loaderlab.lessons.bytecode.stepping import NULL, Recording, Step, brief, record

_TOKEN_COLOURS = {"NAME": draw.BLUE, "NUMBER": draw.GREEN, "STRING": draw.GREEN, "OP": draw.ORANGE}
LISTED = 24  # instructions that fit beside the stacks


def draw_tokens(source: str) -> draw.Picture:
    columns = []
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        kind = tokenize.tok_name[token.type]
        if token.string.strip():
            chip = draw.chip(token.string, _TOKEN_COLOURS.get(kind, draw.GREY))
            text = f"{kind}:{token.string}"
            columns.append(
                draw.element(
                    chip, draw.element(draw.muted(kind)), style="text-align:center", text=text
                )
            )
    return draw.picture("Tokens", draw.row(*columns, gap=10))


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


def draw_bytecode(code: Any) -> draw.Picture:
    """The raw bytes of a code object, or of a function's, beside what they mean."""
    code = getattr(code, "__code__", code)
    if not isinstance(code, CodeType):
        raise TypeError(
            f"{brief(code)} has no bytecode. Give a function that is written in Python."
        )
    rows = [
        (
            str(found.offset),
            draw.row(*(draw.chip(byte) for byte in code.co_code[found.offset : found.offset + 2])),
            draw.code(found.opname),
            draw.code(brief(found.argval) if isinstance(found.argval, CodeType) else found.argrepr),
        )
        for found in dis.get_instructions(code)
    ]
    return draw.picture(
        f"The bytecode of {code.co_name}, in Python {sys.version_info[0]}.{sys.version_info[1]}",
        draw.table(rows, header=("offset", "two bytes", "instruction", "argument")),
        note="Where an offset grows by more than 2, the interpreter keeps notes in the gap.",
    )


def explore_bytecode(
    function: Callable[..., Any], /, *arguments: Any, **keywords: Any
) -> draw.Explorer:
    """Really call ``function`` with these arguments, once, and move through it with a slider."""
    recording = record(function, *arguments, **keywords)
    last = len(recording.steps)
    if not last:
        raise RuntimeError("The interpreter reported no steps. Is a debugger stopped at this call?")
    return draw.explore(
        lambda step: draw_step(recording, step), step=draw.Slider(min(9, last), 1, last)
    )


def draw_step(recording: Recording, number: int) -> draw.Picture:
    """Step ``number``, counted from 1, with the stack before and after it."""
    if not 1 <= number <= len(recording.steps):
        raise ValueError(f"The steps of {recording.call} go from 1 to {len(recording.steps)}.")
    step, *following = recording.steps[number - 1 : number + 1]
    after = following[0] if following else Step(step.position, (), step.variables)
    current = recording.instructions[step.position]
    source = [_line(draw.code(text), i == current.line) for i, text in enumerate(recording.source)]
    frame = [_headed("source", *source or [draw.muted("Python did not keep it.")])]
    if recording.has_values:
        before = _pile("stack before", step.stack, step.stack)
        rows = [(draw.code(name), draw.chip(value, draw.BLUE)) for name, value in after.variables]
        frame += [
            draw.row(
                before, _pile("stack after", after.stack, step.stack), align="flex-end", gap=14
            ),
            _headed("local variables after", draw.table(rows) if rows else draw.muted("none")),
        ]
    return draw.picture(
        f"{recording.call}: step {number} of {len(recording.steps)}",
        draw.row(draw.chip(current.name, draw.ORANGE), meaning(recording, number - 1), gap=8),
        draw.row(_listing(recording, step), draw.stack(*frame, gap=14), gap=24, align="flex-start"),
        note=_note(recording, step, after),
    )


def _listing(recording: Recording, step: Step) -> draw.Piece:
    count = len(recording.instructions)
    first = max(0, min(step.position - LISTED // 2, count - LISTED))
    lines = [
        _line(draw.code(f"{i:2} {found.name} {found.argument}"), i == step.position)
        for i, found in list(enumerate(recording.instructions))[first : first + LISTED]
    ]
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
        draw.chip(value, draw.GREY if older[i : i + 1] == (value,) else draw.ORANGE)
        for i, value in enumerate(stack)
    ]
    pile = draw.element(
        *reversed(chips),
        style="display:flex;flex-direction:column;justify-content:flex-end;gap:3px;padding:4px;"
        "min-width:120px;max-width:220px;min-height:124px;overflow-wrap:break-word;"
        f"border:2px solid {draw.GREY.css(0.6)};border-top:none",
        text=f"[{', '.join(stack)}]",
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
