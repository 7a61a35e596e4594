"""A batch of text, token by token, and which reader of a stream got which file."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

from loaderlab import draw
from loaderlab.lessons.real_text.corpus import read_lines
from loaderlab.lessons.real_text.tokens import IGNORE

MAX_ROWS, MAX_TOKENS, MAX_FILES = 4, 24, 8  # more would not fit on a page
_CELL = "display:table-cell;padding:1px 2px;white-space:nowrap"


def draw_tokens(
    title: str, tokenizer: Any, batch: Mapping[str, Any], allowed: torch.Tensor | None = None
) -> draw.Picture:
    """The rows of a batch, with a column for each token and a line for each field.

    ``allowed[i, j]`` says whether token ``i`` of the first row may look at token ``j``.
    """
    rows = [
        {name: torch.as_tensor(values[row]).tolist() for name, values in batch.items()}
        for row in range(min(len(batch["input_ids"]), MAX_ROWS))
    ]
    grids = [_row(tokenizer, row, None if n else allowed) for n, row in enumerate(rows)]
    notes = {
        "Dashed: padding, or a label that the loss leaves out.": "labels" in batch,
        "■ marks the tokens that a token may look at.": allowed is not None,
        f"Only the first {MAX_ROWS} rows are drawn.": len(batch["input_ids"]) > MAX_ROWS,
        f"Only the first {MAX_TOKENS} tokens of a row are drawn.": any(
            len(row["input_ids"]) > MAX_TOKENS for row in rows
        ),
    }
    return draw.picture(title, *grids, note=" ".join(note for note in notes if notes[note]))


def _row(tokenizer: Any, row: dict[str, list[int]], allowed: torch.Tensor | None) -> draw.Piece:
    ids = row["input_ids"][:MAX_TOKENS]
    words = [tokenizer.id_to_token(token) for token in ids]
    real = row.get("attention_mask", [1] * len(ids))
    starts = [position == 0 for position in row.get("position_ids", range(len(ids)))]
    colours = [draw.tone(sum(starts[1 : n + 1])) for n in range(len(ids))]  # one for each document
    chips = [
        draw.chip(word, colours[n] if real[n] else draw.GREY, hollow=not real[n])
        for n, word in enumerate(words)
    ]
    lines = [[draw.muted("token"), *chips]]
    for name, values in row.items():
        numbers = (
            draw.chip(value, hollow=True) if value == IGNORE else draw.code(str(value))
            for value in values[:MAX_TOKENS]
        )
        lines.append([draw.muted(name), *numbers])
    for n, seen in enumerate([] if allowed is None else allowed[: len(ids), : len(ids)].tolist()):
        square = draw.element("■", tag="span", style=f"color:{colours[n].css()}")
        marks = (square if is_seen else draw.muted("·") for is_seen in seen)
        lines.append([draw.element(chips[n], draw.muted(" looks at")), *marks])
    return _grid(lines)


def _grid(lines: list[list[draw.Piece]]) -> draw.Piece:
    """Like ``draw.table``, but with narrow, centred columns."""
    rows = (
        draw.element(
            draw.element(name, style=f"{_CELL};text-align:right;padding-right:10px"),
            *(draw.element(cell, style=f"{_CELL};text-align:center") for cell in cells),
            style="display:table-row",
        )
        for name, *cells in lines
    )
    return draw.element(*rows, style="display:table", text=draw.table(lines).text)


def draw_shares(
    title: str, files: Sequence[str], shares: Mapping[str, Iterable[int]]
) -> draw.Picture:
    """How many documents of each file each reader served. ``shares`` holds their ids."""
    held = [{document["id"] for document in read_lines(path)} for path in files]
    served = {name: Counter(map(int, ids)) for name, ids in shares.items()}
    times = sum(served.values(), Counter[int]())

    def line(name: str, counts: Mapping[int, int], colour: draw.Colour) -> list[draw.Piece]:
        numbers = [sum(counts.get(i, 0) for i in ids) for ids in held[:MAX_FILES]]
        chips = (draw.chip(n, colour if n else draw.GREY, hollow=not n) for n in numbers)
        return [draw.element(name), *chips]

    lines = [line(name, ids, draw.tone(n)) for n, (name, ids) in enumerate(served.items())]
    never = {i: 1 for ids in held for i in ids if not times[i]}
    again = {i: 1 for i in times if times[i] > 1}
    faults = {"never served": never, "served again": again}
    lines += [line(name, ids, draw.RED) for name, ids in faults.items() if ids]
    header = ["documents from", *(f"file {n}" for n in range(len(held[:MAX_FILES])))]
    note = "Every document was served once."
    if never or again:
        note = f"Documents never served: {len(never)}. Served more than once: {len(again)}."
    if len(held) > MAX_FILES:
        note += f" Only the first {MAX_FILES} files are drawn."
    return draw.picture(title, draw.table(lines, header=header), note=note)
