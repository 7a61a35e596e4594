"""Pictures of the way from source to evaluation, and of the libraries under an extension."""

import ast
import dis
import io
import sys
import tokenize
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from loaderlab import draw
from loaderlab.lessons.bytecode.elf import needed_libraries
from loaderlab.lessons.bytecode.stepping import Recording, Step, brief, record

_TOKEN_COLOURS = {"NAME": draw.BLUE, "NUMBER": draw.GREEN, "STRING": draw.GREEN, "OP": draw.ORANGE}
_MEANINGS = {  # by the start of the name; the first that fits wins
    "LOAD_FAST_LOAD_FAST": "pushes the values of two local variables",
    "LOAD_FAST_BORROW_LOAD_FAST": "pushes the values of two local variables",
    "LOAD_FAST": "pushes the value of a local variable",
    "LOAD_CONST": "pushes a constant",
    "LOAD_SMALL_INT": "pushes a small whole number",
    "LOAD_GLOBAL": "looks a name up in the globals, then the built-ins, and pushes it",
    "LOAD_ATTR": "pops an object and pushes its attribute",
    "LOAD_METHOD": "pops an object and pushes its method, ready for a call",
    "STORE_FAST_": "does the work of two instructions, starting with a store",
    "STORE_FAST": "pops a value into a local variable",
    "BINARY_SUBSCR": "pops an index and a container, and pushes the item",
    "BINARY_OP": "pops two values and pushes the result",
    "COMPARE_OP": "pops two values and pushes how they compare",
    "GET_ITER": "replaces the top value by iter() of it",
    "FOR_ITER": "pushes next() of the iterator on top, or jumps when it is used up",
    "POP_JUMP": "pops a value, and jumps or not according to it",
    "JUMP": "goes on at another instruction",
    "PRECALL": "prepares the call that follows",
    "CALL": "pops the arguments and the function, and pushes what the call returns",
    "BUILD_": "pops the items and pushes a new container",
    "POP_": "drops the top value",
    "RETURN_VALUE": "pops a value and hands it to the caller",
    "RETURN_CONST": "hands a constant to the caller",
}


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


def draw_syntax_tree(node: ast.AST) -> draw.Picture:
    """Each node with its children, and the piece of source that it stands for."""
    return draw.picture("Syntax tree", _branch(node, ""))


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


def draw_bytecode(code: CodeType) -> draw.Picture:
    """The raw bytes of a code object beside what they mean."""
    rows = [
        (
            str(found.offset),
            draw.row(*(draw.chip(byte) for byte in code.co_code[found.offset : found.offset + 2])),
            draw.code(found.opname),
            draw.code(found.argrepr),
        )
        for found in dis.get_instructions(code)
    ]
    return draw.picture(
        f"The bytecode of {code.co_name}, in Python {sys.version_info[0]}.{sys.version_info[1]}",
        draw.table(rows, header=("offset", "two bytes", "instruction", "argument")),
        note="Where offsets jump, the bytes between are scratch space for the interpreter.",
    )


def explore_bytecode(function: FunctionType, *arguments: Any) -> draw.Explorer:
    """Really call ``function(*arguments)``, once, and move through that call with a slider."""
    recording = record(function, *arguments)
    last = len(recording.steps)
    return draw.explore(
        lambda step: draw_step(recording, step), step=draw.Slider(min(9, last), 1, last)
    )


def draw_step(recording: Recording, number: int) -> draw.Picture:
    """Step ``number``, counted from 1, with the stack before and after it."""
    step, *following = recording.steps[number - 1 : number + 1]
    current = recording.instructions[step.position]
    source = [_line(draw.code(text), i == current.line) for i, text in enumerate(recording.source)]
    first = max(0, min(step.position - 12, len(recording.instructions) - 24))
    listing = [
        _line(draw.code(f"{i:2} {found.name} {found.argument}"), i == step.position)
        for i, found in list(enumerate(recording.instructions))[first : first + 24]
    ]
    after = following[0] if following else Step(step.position, (), step.variables)
    variables = [(draw.code(name), draw.chip(value, draw.BLUE)) for name, value in after.variables]
    stacks = [
        _pile("stack before", step.stack, step.stack),
        _pile("stack after", after.stack, step.stack),
    ]
    meaning = next((text for n, text in _MEANINGS.items() if current.name.startswith(n)), "")
    if not following:
        meaning += f": {brief(recording.result)}"
    frame = draw.stack(
        _headed("source", *source),
        draw.row(*stacks, gap=24, align="flex-end"),
        _headed("local variables after", draw.table(variables)),
        gap=14,
    )
    return draw.picture(
        f"{recording.call}: step {number} of {len(recording.steps)}",
        draw.row(draw.chip(current.name, draw.ORANGE), meaning, gap=8),
        draw.row(_headed("bytecode", *listing), frame, gap=36, align="flex-start"),
        note="Recorded from the running interpreter. The top of a stack is drawn at the top.",
    )


def _line(content: draw.Piece, current: bool) -> draw.Piece:
    fill = f"background-color:{draw.ORANGE.css(0.3)};" if current else ""
    marker = draw.element("▶" if current else " ", style="display:inline-block;width:16px")
    return draw.element(marker, content, style=f"{fill}padding:0 8px 0 4px;border-radius:3px")


def _headed(heading: str, *parts: draw.Piece) -> draw.Piece:
    return draw.stack(draw.muted(heading), *parts, gap=0)


def _pile(heading: str, stack: tuple[str, ...], older: tuple[str, ...]) -> draw.Piece:
    """What differs from ``older`` is coloured."""
    chips = [
        draw.chip(value, draw.ORANGE if older[i : i + 1] != (value,) else draw.GREY)
        for i, value in enumerate(stack)
    ]
    pile = draw.element(
        *reversed(chips),
        style="display:flex;flex-direction:column;justify-content:flex-end;gap:3px;padding:4px;"
        f"min-width:130px;min-height:124px;border:2px solid {draw.GREY.css(0.6)};border-top:none",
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
        "The libraries that the dynamic loader follows",
        branch(extension),
        note="Read from the installed files. Each library appears once; the system's are left out.",
    )
