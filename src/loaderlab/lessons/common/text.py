"""Sentences of very unequal length, as real text has them: mostly short, a few long."""

import random
from pathlib import Path

from loaderlab.course.cache import cached_folder

_NOUNS = ("cat", "robot", "baker", "river", "train", "owl", "pilot", "garden", "fox", "lamp")
_ADJECTIVES = ("old", "quiet", "red", "clever", "tiny", "sleepy")
_VERBS = ("sees", "follows", "paints", "finds", "greets", "remembers")
_LINKS = ("and", "while", "because", "but")


def sentences(count: int = 2000, seed: int = 0) -> Path:
    """A UTF-8 text file of ``count`` sentences, one on each line, with spaces between words.

    >>> len(sentences(5).read_text(encoding="utf-8").splitlines())
    5
    """
    if count < 1:
        raise ValueError(f"sentences needs a count of 1 or more; got {count}")

    def build(folder: Path) -> None:
        rng = random.Random(seed)
        lines = "".join(" ".join(_sentence(rng)) + "\n" for _ in range(count))
        (folder / "sentences.txt").write_bytes(lines.encode())

    return cached_folder(f"sentences-v1-{count}-{seed}", build) / "sentences.txt"


def _sentence(rng: random.Random) -> list[str]:
    words = _clause(rng)
    while rng.random() < 0.5 and len(words) < 50:
        words += [rng.choice(_LINKS), *_clause(rng)]
    return words


def _clause(rng: random.Random) -> list[str]:
    def thing() -> list[str]:
        return ["the", *rng.sample(_ADJECTIVES, rng.choice((0, 0, 1, 2))), rng.choice(_NOUNS)]

    subject = thing()
    return [*subject, rng.choice(_VERBS), *thing()] if rng.random() < 0.7 else [*subject, "waits"]
