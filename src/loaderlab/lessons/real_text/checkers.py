"""Checkers for lesson 17, Real text. The two for a ``collate_fn`` are here."""

import copy
import random
from typing import Any

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import shown
from loaderlab.lessons.real_text.dataset_checkers import check_cut_documents, check_epoch_stream
from loaderlab.lessons.real_text.pipeline_checker import check_text_loader
from loaderlab.lessons.real_text.tokens import END, IGNORE, fields_of

__all__ = [
    "check_collate_answers",
    "check_cut_documents",
    "check_epoch_stream",
    "check_pack_batch",
    "check_text_loader",
]

RANDOM_CASES = 20  # after the simple ones, whose feedback is easier to read
TOKENS = [0, END, 2, 3, 4, 150_000]  # 0 and END are real tokens too


def _collated(answer: Any, samples: list[dict[str, list[int]]], call: str) -> Any:
    given = copy.deepcopy(samples)
    with trying(call):
        batch = answer(list(given))
    if repr(given) != repr(samples):
        raise NotYet(f"{call} changed the samples, and the next epoch needs them. Use copies.")
    return batch


def check_collate_answers(answer: Any) -> str:
    rng = random.Random(0)
    cases = [[([5, 6], [7, 8])], [([5], [7]), ([4, 5], [6, 7, 8])], [([5, END, 6], [7]), ([4], [])]]
    for _ in range(RANDOM_CASES):
        sizes = [(rng.randint(1, 5), rng.randint(0, 5)) for _ in range(rng.randint(1, 4))]
        cases.append([(rng.choices(TOKENS, k=p), rng.choices(TOKENS, k=a)) for p, a in sizes])
    for pairs in cases:
        call = f"`collate_answers` of the prompts and answers `{pairs}`"
        batch = _collated(answer, [{"prompt": p, "answer": a} for p, a in pairs], call)
        ids, mask, labels = fields_of(batch, call, "input_ids", "attention_mask", "labels")
        rows = [prompt + reply + [END] for prompt, reply in pairs]
        width = max(map(len, rows))
        if ids != (wanted := [row + [END] * (width - len(row)) for row in rows]):
            raise NotYet(
                f"{call} gave the `input_ids` {shown(ids)}, not {shown(wanted)}. A row is the "
                f"prompt, the answer and `END`, which is {END}. Pad with `END` too."
            )
        if mask != (wanted := [[int(i < len(row)) for i in range(width)] for row in rows]):
            raise NotYet(
                f"{call} gave the `attention_mask` {shown(mask)}, not {shown(wanted)}. It is 0 "
                "only at padding. The prompt and a real `END` are not padding."
            )
        for (prompt, reply), got in zip(pairs, labels, strict=True):
            if fault := _label_fault(got, prompt, reply + [END]):
                raise NotYet(f"{call} gave a row the `labels` {shown(got)}. {fault}")
    return "The model reads the prompt, and learns only the answer and where it ends."


def _label_fault(labels: list[int], prompt: list[int], reply: list[int]) -> str:
    start, stop = len(prompt), len(prompt) + len(reply)
    wanted = [IGNORE] * start + reply + [IGNORE] * (len(labels) - stop)
    if labels == wanted:
        return ""
    if labels == wanted[1:] + [IGNORE]:
        return "They are shifted. The model shifts them again, and would learn to skip a token."
    if set(labels[:start]) != {IGNORE}:
        return "The prompt has labels, so the model would learn to write questions."
    if set(labels[stop:]) - {IGNORE}:
        return "The padding has labels, so the model would learn to write padding."
    if labels[stop - 1] == IGNORE:
        return "The `END` after the answer has no label, so the model would never stop."
    return f"Each token of the answer must be its own label: {shown(wanted)}."


def check_pack_batch(answer: Any) -> str:
    rng = random.Random(0)
    cases = [[[5, 6, END], [7, 8, 9, END]], [[5, 6, 7], [8, END]], [[END], [0, END, 4]], [[4, 5]]]
    for _ in range(RANDOM_CASES):
        cases.append([rng.choices(TOKENS, k=rng.randint(1, 6)) for _ in range(rng.randint(1, 5))])
    for pieces in cases:
        call = f"`pack_batch` of samples with the ids `{pieces}`"
        batch = _collated(answer, [{"input_ids": piece} for piece in pieces], call)
        ids, positions, labels = fields_of(batch, call, "input_ids", "position_ids", "labels")
        if ids != [[token for piece in pieces for token in piece]]:
            raise NotYet(
                f"{call} gave the `input_ids` {shown(ids)}. Put all samples in one row, in order, "
                "and add nothing."
            )
        if positions != (wanted := [[i for piece in pieces for i in range(len(piece))]]):
            raise NotYet(
                f"{call} gave the `position_ids` {shown(positions)}, not {shown(wanted)}. Count "
                "from 0 in each sample. Use the lengths: not every piece ends with `END`."
            )
        if labels != (wanted := [[token for piece in pieces for token in (IGNORE, *piece[1:])]]):
            hint = "Only the first token of each sample gets -100. `END` keeps its label."
            if labels == ids:
                hint = "The model would learn to predict each document from the one before it."
            elif labels == [wanted[0][1:] + [IGNORE]]:
                hint = "They are shifted, and the model shifts them again."
            raise NotYet(f"{call} gave the `labels` {shown(labels)}, not {shown(wanted)}. {hint}")
    return "No position is padding, and every border is marked in the positions and the labels."
