"""The files and folders that a dataset names. Equal names in one folder are equal samples."""

import os
import re
from dataclasses import dataclass
from itertools import islice, product, starmap
from typing import Any

from loaderlab.inspecting.reach import walk
from loaderlab.observing.plain import bare
from loaderlab.recording.fingerprints import KIND, RICH, WORD, Marks, digest, marks_of
from loaderlab.recording.rows import MAX_COLUMNS

MAX_SEARCHES = 16  # for a folder, in an epoch. A ``ConcatDataset`` may have thousands of parts.
MAX_TRIED = 256  # paths, which may be on a slow disk


@dataclass(frozen=True)
class Places:
    """The files and folders that a dataset knows, apart from those of single samples."""

    print: int | None  # None: it knows none


def places_of(dataset: Any) -> Places:
    """A word such as "train" counts if it is in one of the folders."""
    texts = _texts(dataset)
    paths = list(filter(os.path.exists, texts))
    inner = starmap(os.path.join, islice(product(paths, texts), MAX_TRIED))
    paths += list(filter(os.path.exists, inner))
    return Places(digest(repr(list(map(os.path.abspath, paths)))) if paths else None)


def _texts(dataset: Any) -> list[str]:
    """Without those in lists, which belong to single samples."""
    held = (bare(one) for path, one in walk({"dataset": dataset}) if not re.search(r"\[\d", path))
    return list(dict.fromkeys(text for text in held if type(text) is str and text))


class FileNames:
    def __init__(self) -> None:
        self._paths: dict[str, bool] = {}  # whether a field's words open as they are
        self._folders: dict[tuple[str, int], int | None] = {}  # by field and dataset

    def marks(self, field: str, values: Any, marks: Marks, dataset: Any = None) -> Marks:
        """A name such as "cat/1.jpg" may be in both splits' folders. One that opens is one file."""
        if marks[0] & KIND != WORD or not isinstance(first := values[0], str):
            return marks
        if field not in self._paths and len(self._paths) < MAX_COLUMNS:
            self._paths[field] = os.sep in first and os.path.isfile(first)
        if (folder := 0 if self._paths.get(field) else self._folder(field, first, dataset)) is None:
            return marks
        return marks_of((mark ^ folder) & ~KIND | RICH for mark in marks)

    def _folder(self, field: str, name: str, dataset: Any) -> int | None:
        """The fingerprint of the folder that has this file, if the dataset knows just one."""
        place, has_room = (field, id(dataset)), len(self._folders) < MAX_SEARCHES
        if place not in self._folders and has_room and os.path.splitext(name)[1]:
            folders = set(map(os.path.abspath, _texts(dataset)))
            found = [one for one in folders if os.path.isfile(os.path.join(one, name))]
            self._folders[place] = digest(found[0]) if len(found) == 1 else None
        return self._folders.get(place)
