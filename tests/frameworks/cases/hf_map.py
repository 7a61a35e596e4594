"""A Hugging Face map-style dataset, a fast tokenizer and DataCollatorWithPadding.

healthy: no finding.
broken: the raw "text" column is left in, so the collator raises. Right result: collate-fails,
    naming "text".
max_length: every row is padded to 512, over 90% of each batch. Right result: a note on padding.
on_the_fly: healthy; tokenizes in with_transform. Right result: no finding.
"""

import random
from functools import partial

import datasets
from _parts import tempdir
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import Whitespace
from torch.utils.data import DataLoader
from transformers import DataCollatorWithPadding, PreTrainedTokenizerFast


def sentences(n=128):
    rng, words = random.Random(0), ["the", "film", "was", "good", "bad", "plot", "slow", "dull"]
    return [f"review {i} " + " ".join(rng.choices(words, k=rng.randint(3, 40))) for i in range(n)]


def tokenizer():
    words = sorted({word for sentence in sentences() for word in sentence.split()})
    vocabulary = {word: number for number, word in enumerate(["[PAD]", "[UNK]", *words])}
    model = Tokenizer(WordLevel(vocabulary, "[UNK]"))
    model.pre_tokenizer = Whitespace()
    return PreTrainedTokenizerFast(tokenizer_object=model, pad_token="[PAD]", model_max_length=512)


def raw(n=128):
    path = str(tempdir() / "reviews")
    datasets.Dataset.from_dict(
        {"text": sentences(n), "label": [i % 2 for i in range(n)]}
    ).save_to_disk(path)
    return datasets.load_from_disk(path)


def _encode(tok, rows, **options):
    return {**tok(rows["text"], truncation=True, **options), "label": rows["label"]}


def _loader(data, tok):
    return DataLoader(
        data, batch_size=8, shuffle=True, num_workers=2, collate_fn=DataCollatorWithPadding(tok)
    )


def healthy():
    tok = tokenizer()
    return _loader(raw().map(partial(_encode, tok), batched=True, remove_columns=["text"]), tok)


def broken():
    tok = tokenizer()
    return _loader(raw().map(partial(_encode, tok), batched=True), tok)


def max_length():
    tok = tokenizer()
    encode = partial(_encode, tok, padding="max_length", max_length=512)
    return _loader(raw().map(encode, batched=True, remove_columns=["text"]), tok)


def on_the_fly():
    tok = tokenizer()
    return _loader(raw().with_transform(partial(_encode, tok)), tok)
