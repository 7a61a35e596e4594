"""The lesson's text: paragraphs of Python's documentation. docs-LICENSE.txt has their terms.

Each version of Python has other text in ``pydoc_data``. We ship one excerpt, so that every
reader sees the same numbers.
"""

import json
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from loaderlab.course.cache import cached_folder

EXCERPT = Path(__file__).with_name("docs.jsonl")


def read_lines(path: str | Path) -> list[dict[str, Any]]:
    """The objects of a JSON Lines file."""
    with open(path, encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def json_lines(rows: Iterable[Mapping[str, Any]], newline: str = "\n") -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + newline for row in rows)


def documents() -> list[dict[str, Any]]:
    """Each has a ``text``, its ``topic``, and an ``id`` that is its place in the corpus."""
    return [{"id": number, **row} for number, row in enumerate(read_lines(EXCERPT))]


def stored(contents: Mapping[str, str]) -> Path:
    """A folder in the cache, with these file names and texts."""

    def build(folder: Path) -> None:
        for name, text in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())

    return cached_folder(f"text-{zlib.crc32(json.dumps(contents).encode()):08x}", build)


def as_files(rows: list[dict[str, Any]], files: int) -> list[str]:
    """The paths of JSON Lines files of about equal length, which hold ``rows`` in order."""
    if not isinstance(files, int) or not 1 <= files <= len(rows):
        raise ValueError(f"files must be a whole number from 1 to {len(rows)}; got {files!r}.")
    contents = {
        f"part-{n:03}.jsonl": json_lines(
            rows[n * len(rows) // files : (n + 1) * len(rows) // files]
        )
        for n in range(files)
    }
    folder = stored(contents)
    return [str(folder / name) for name in contents]


def python_docs(files: int = 4) -> list[str]:
    """The corpus, written as so many JSON Lines files. Returns their paths.

    >>> [len(read_lines(path)) for path in python_docs(files=2)]
    [420, 421]
    """
    return as_files(documents(), files)
