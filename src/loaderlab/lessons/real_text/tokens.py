"""What the checkers share: a tokenizer, the right pieces of a text, and the form of a batch."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from loaderlab.course.checking import NotYet
from loaderlab.lessons.common.results import of_type, wrong_form

END = 1  # as in the notebook
IGNORE = -100  # the label that torch's losses leave out
WORDS = 200  # a small vocabulary keeps the checker's model small


def tokenizer_for(texts: list[str]) -> Any:
    """A real tokenizer, made as the notebook makes its own, but with other ids."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    words = Counter(re.findall(r"\w+", " ".join(texts))).most_common(WORDS)
    letters = sorted(set("".join(texts)))
    entries = ["<unk>", "<end>", *dict(words), *letters, *("##" + letter for letter in letters)]
    vocabulary = {entry: n for n, entry in enumerate(dict.fromkeys(entries))}
    spec: Any = Tokenizer(models.WordPiece(vocabulary, unk_token="<unk>"))
    spec.pre_tokenizer, spec.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    return spec.compile() if hasattr(spec, "compile") else spec  # a step since tokenizers 1.0


def cut(documents: Iterable[list[int]], max_length: int) -> list[list[int]]:
    """The pieces of each document, in order.

    >>> cut([[5, 6, 7], [8]], 2)
    [[5, 6], [7], [8]]
    """
    return [ids[i : i + max_length] for ids in documents for i in range(0, len(ids), max_length)]


def why_pieces_differ(got: list[list[int]], texts: list[list[int]], max_length: int) -> str:
    """The likely reason why ``got`` is not ``texts``, each with ``END``, in pieces. Or ""."""
    whole = [ids + [END] for ids in texts]
    wanted, ends = cut(whole, max_length), sum(piece.count(END) for piece in got)
    tokens = sum(map(len, got)) - ends
    if sorted(got) == sorted(wanted):
        return ""
    if not all(got):
        return "Some pieces are empty."
    if set().union(*got) - set().union(*whole):
        return "The pieces hold ids that these texts do not have. Use the `tokenizer` argument."
    if (longest := max(map(len, got), default=0)) > max_length:
        return f"A piece has {longest} tokens, and `max_length` is {max_length}. `END` counts too."
    if got and not ends:
        return "No piece has `END`, so a model cannot learn where a text stops."
    if len(got) == len(texts) and tokens < sum(map(len, texts)):
        return "A long document has lost its later tokens. Cut it into pieces, and keep them all."
    if tokens != sum(map(len, texts)):
        return f"The pieces hold {tokens:,} tokens of text, and not {sum(map(len, texts)):,}."
    if ends < len(texts):
        return "Some documents have lost their `END`. Keep a piece that holds nothing else, too."
    if ends > len(texts):
        return (
            f"There are {len(texts)} documents, and {ends} `END` tokens. It belongs once after "
            "each document: not after each piece, and not as padding."
        )
    return "The cuts are in other places. Cut each document alone, after every `max_length` tokens."


def fields_of(batch: object, call: str, *names: str) -> list[list[list[int]]]:
    """These fields of a batch, as lists. They must be int64 tensors of one 2-D shape."""
    if not isinstance(batch, Mapping):
        raise wrong_form(batch, call, "a dict of tensors")
    for name in names:
        if name not in batch:
            raise NotYet(f"{call} gave a dict without the key `{name!r}`.")
        field = of_type(batch[name], torch.Tensor, f"For `{name!r}`, {call}", "a tensor")
        if field.dtype != torch.int64:
            raise NotYet(f"{call} gave `{name}` as `{field.dtype}`, and the task asks for int64.")
        if field.ndim != 2 or field.shape != batch[names[0]].shape:
            raise NotYet(
                f"{call} gave `{name}` the shape `{tuple(field.shape)}`. All fields need the same "
                "shape, with two dimensions: rows and tokens."
            )
    if (batch["input_ids"] == IGNORE).any():
        raise NotYet(f"{call} gave `input_ids` that hold -100. Make `labels` from a copy of them.")
    return [batch[name].tolist() for name in names]
