"""The last exercise: run a whole pipeline, train a model on it, and name what went wrong."""

import json
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type
from loaderlab.lessons.common.running import epoch_of
from loaderlab.lessons.real_text.corpus import documents, json_lines, stored
from loaderlab.lessons.real_text.small_model import Rows, train_and_score
from loaderlab.lessons.real_text.tokens import (
    END,
    IGNORE,
    cut,
    fields_of,
    tokenizer_for,
    why_pieces_differ,
)

SETTINGS = [(64, 8), (25, 13)]  # max_length and batch_size
READING: dict[type[BaseException], str] = {
    json.JSONDecodeError: "Read only the `.jsonl` files. A line ends at a newline, and "
    "`splitlines()` also splits at other characters.",
    ValueError: "Read only the `.jsonl` files. In `map`, remove the old columns.",
}
CALL = "Your loader"


@dataclass(frozen=True)
class Batch:
    ids: Rows
    labels: Rows
    pieces: Rows
    positions: Rows  # each token's place in its piece, and -1 at padding


def check_text_loader(answer: Any) -> str:
    every = [row["text"] for row in documents()]
    top = [*every[:240:4], every[0], "Un café,\u2028s’il vous plaît."]  # JSON allows U+2028
    deeper, blank = every[240:320:4], ["", "  \n"]
    folder = _folder([*top[:9], *blank, *top[9:]], deeper)
    tokenizer = tokenizer_for(top + deeper)
    texts, unseen = (
        [encoding.ids for encoding in tokenizer.encode_batch(part)]
        for part in (top + deeper, every[1:320:8])
    )
    vocabulary, learnt = tokenizer.get_vocab_size(), ""
    for max_length, batch_size in SETTINGS:
        call = f"`text_loader(folder, tokenizer, {max_length=}, {batch_size=})`"
        with trying(call, READING):
            loader = answer(folder, tokenizer, max_length, batch_size)
        of_type(loader, DataLoader, call, "a `DataLoader`")
        orders = []
        for epoch in range(2):
            batches = [_read(b, vocabulary) for b in epoch_of(loader, f"An epoch of {call}")]
            orders.append(pieces := [piece for batch in batches for piece in batch.pieces])
            if not pieces:
                raise NotYet(f"Epoch {epoch} of {call} was empty.")
            fault = _content_fault(pieces, texts, len(top), max_length, batch_size)
            if fault := fault or next(filter(None, map(_label_fault, batches)), ""):
                effect = _effect(batches, texts, unseen, vocabulary, max_length, batch_size)
                raise NotYet(f"In epoch {epoch} of {call}: {fault} {effect}")
            _check_sizes([len(batch.pieces) for batch in batches], batch_size)
        if orders[0] == orders[1]:
            raise NotYet("Two epochs had the same order. Shuffle the pieces anew in each epoch.")
        learnt = learnt or _training(batches, unseen, vocabulary)
    return f"Every token arrives once, with the right label. {learnt}"


def _folder(top: list[str], deeper: list[str]) -> Path:
    def lines(texts: list[str], newline: str = "\n") -> str:
        return json_lines(({"id": n, "text": text} for n, text in enumerate(texts)), newline)

    return stored(
        {
            "README.md": "# Paragraphs about Python\n",
            "metadata.json": '{"language": "en"}\n',
            "a.jsonl": lines(top[:40]),
            "b.jsonl": lines(top[40:], newline="\r\n"),
            "later/a.jsonl": lines(deeper),
        }
    )


def _read(batch: Any, vocabulary: int) -> Batch:
    """Find the pieces of a batch as a model would: from its mask and its positions."""
    ids, labels = fields_of(batch, CALL, "input_ids", "labels")
    given = [name for name in ("attention_mask", "position_ids") if name in batch]
    if not given:
        raise NotYet("A batch needs an `attention_mask`, or `position_ids` if it is packed.")
    known = set(range(vocabulary))
    if set().union(*ids) - known or set().union(*labels) - known - {IGNORE}:
        raise NotYet("A batch holds an id that is not in the vocabulary.")
    extra = dict(zip(given, fields_of(batch, CALL, "input_ids", *given)[1:], strict=True))
    pieces, positions = [], []
    for n, row in enumerate(ids):
        mask = extra["attention_mask"][n] if "attention_mask" in extra else [1] * len(row)
        length = mask.count(1)
        if not length or mask != [1] * length + [0] * (len(row) - length):
            raise NotYet("`attention_mask` must be 1 for a row's tokens, and then 0 for padding.")
        places = (extra["position_ids"][n] if "position_ids" in extra else range(length))[:length]
        edges = [0, *(i for i in range(1, length) if places[i] == 0), length]
        pieces += (own := [row[start:stop] for start, stop in pairwise(edges)])
        if list(places) != [i for piece in own for i in range(len(piece))]:
            raise NotYet("`position_ids` must count 0, 1, 2 and so on, in each piece.")
        positions.append([*places, *[-1] * (len(row) - length)])
    if not pieces:
        raise NotYet("A batch has no rows.")
    return Batch(ids, labels, pieces, positions)


def _content_fault(pieces: Rows, texts: Rows, in_top: int, max_length: int, batch_size: int) -> str:
    def right(part: Rows) -> Rows:
        return sorted(cut((ids + [END] for ids in part), max_length))

    got, wanted = sorted(pieces), right(texts)
    without_end = sorted(filter(None, ([t for t in piece if t != END] for piece in wanted)))
    if got == wanted:
        return ""
    if got == right(texts[:in_top]):
        return "The files in the subfolder were not read."
    if got == right([*texts, [], []]) or got == right([*texts, []]):
        return "A blank text became a piece that holds only `END`."
    if got == right(list(map(list, set(map(tuple, texts))))):
        return "Two documents have the same text, and one of them is missing."
    if sorted(filter(None, got)) == without_end:
        return "No piece has a real `END`. Did you leave it out, or mask it as padding?"
    if len(got) == len(wanted) // batch_size * batch_size and all(p in wanted for p in got):
        return "The last, shorter batch is missing."
    return why_pieces_differ(pieces, texts, max_length)


def _label_fault(batch: Batch) -> str:
    for ids, labels, places in zip(batch.ids, batch.labels, batch.positions, strict=True):
        # The model shifts the labels, so it never uses the first one of a row.
        wanted = [token if place > 0 else IGNORE for token, place in zip(ids, places, strict=True)]
        wrong = [i for i in range(1, len(ids)) if labels[i] != wanted[i]]
        if not wrong:
            continue
        if len(ids) > 2 and labels[0] == ids[1] != ids[0]:
            return "The labels are shifted, and the model shifts them again."
        if any(places[i] < 0 for i in wrong):
            return "Padding has labels other than -100."
        if any(places[i] == 0 for i in wrong):
            return "The first token of a packed piece has a label, across the border."
        if all(ids[i] == END for i in wrong):
            return "A real `END` has no label, so the model cannot learn to stop."
        return "Some tokens are not their own labels."
    return ""


def _check_sizes(sizes: list[int], batch_size: int) -> None:
    if max(sizes) > batch_size or sum(size < batch_size for size in sizes) > 1:
        raise NotYet(
            f"With `{batch_size=}`, the batches held {min(sizes)} to {max(sizes)} pieces. Only "
            "one batch may be smaller, and none larger."
        )


def _training(batches: list[Batch], unseen: Rows, vocabulary: int) -> str:
    score = train_and_score([(batch.ids, batch.labels) for batch in batches], unseen, vocabulary)
    return (
        f"A small model, trained on your batches, has a loss of {score.loss:.1f} on new texts. "
        f"Where they end, it gives `END` a chance of {score.ends:.0%}."
    )


def _effect(
    batches: list[Batch], texts: Rows, unseen: Rows, vocabulary: int, max_length: int, size: int
) -> str:
    """What the fault does to a model, beside the same model trained on right batches."""
    pieces = cut((ids + [END] for ids in texts), max_length)
    steps = -(-len(pieces) // size)
    right = [
        (
            [[token for piece in pieces[step::steps] for token in piece]],
            [[token for piece in pieces[step::steps] for token in (IGNORE, *piece[1:])]],
        )
        for step in range(steps)
    ]
    score = train_and_score(right, unseen, vocabulary)
    yours = _training(batches, unseen, vocabulary)
    return f"{yours} Right batches give about {score.loss:.1f} and {score.ends:.0%}."
