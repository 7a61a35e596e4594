"""Make the ``Table`` of a batch, from its samples and from what the dataset stores for them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from torch.utils.data import Subset, TensorDataset

from loaderlab.inspecting.values import Key, length
from loaderlab.observing.lengths import known_length
from loaderlab.observing.plain import ARRAYS, UNKNOWN, bare
from loaderlab.recording.fields import Fields, is_column
from loaderlab.recording.fingerprints import (
    KIND,
    LENGTH,
    NUMBER,
    OTHER,
    digest,
    fingerprint,
    fingerprints,
    marks_of,
    number_in,
    of_numbers,
)
from loaderlab.recording.names import FileNames
from loaderlab.recording.origins import Home, Origins, entries
from loaderlab.recording.rows import SLOT, STORED, Table

MAX_FIELDS = 24  # of a sample that are kept apart. All further ones share one fingerprint.
MAX_STORED = 2**20  # bytes. A dataset may read only a corner of a larger entry, so we read none.
MAX_STORED_PARTS = 256  # of what a dataset holds for a sample. It may read few of them.
REST, UNREAD = "[...]", "[?]"


class Marker:
    """For one dataset. Unless it is ``in_a_copy``, none of the user's code is run."""

    def __init__(self, dataset: Any, in_a_copy: bool = False) -> None:
        self.unmarked: list[str] = []  # parts that could not be read, each with the reason
        self._origins = Origins(dataset, length if in_a_copy else known_length)
        self._in_a_copy, self._files = in_a_copy, FileNames()
        self._numbers: dict[int, int] = {}  # where the slots of each innermost dataset begin
        self._alike: list[str] = []  # the fields of a batch, once a sample had the same
        while type(dataset) is Subset:
            dataset = dataset.dataset
        self._serves_what_it_stores = type(dataset) in (TensorDataset, list, tuple, range, *ARRAYS)

    def table(self, keys: Sequence[Key], samples: list[Any], batch: Fields | None = None) -> Table:
        """``batch`` is what ``default_collate`` has made of the samples. To mark it is quicker."""
        unknown = keys and type(keys[0]) is str and any(UNKNOWN in str(key) for key in keys)
        keyed = len(keys) == len(samples) and not unknown
        table = Table(list(keys) if keyed else [None] * len(samples))
        if batch and self._has_a_column_for_each_field(batch, samples):
            lengths = [leaf.shape[1] for leaf in batch.values() if getattr(leaf, "ndim", 0) > 1]
            for path, column in batch.items():
                marks = self._files.marks(path, column, fingerprints(column))
                if _is_a_length(marks[0], lengths) and len(set(marks)) == 1:
                    marks = marks_of([marks[0] - NUMBER + LENGTH]) * len(marks)
                table.columns[path] = marks
        else:
            self._add(table, list(map(self._fields, samples)))
        if keyed and self._serves_what_it_stores:
            table.columns |= {STORED + path: marks for path, marks in table.columns.items()}
        elif keyed:
            self.add_stored(table)
        return table

    def _add(self, table: Table, samples: list[Any], prefix: str = "", holder: Any = None) -> None:
        """Each of ``samples`` is in fields."""
        found: dict[str, tuple[Any, list[int], list[int]]] = {}
        for position, sample in enumerate(samples):
            for path, mark in _marks(sample):
                if path not in found:
                    found[path] = [sample.get(path)], [], []
                found[path][1].append(position)
                found[path][2].append(mark)
        for path, (first, places, marks) in found.items():
            name = prefix + path
            table.put(name, places, self._files.marks(name, first, marks_of(marks), holder))

    def add_stored(self, table: Table) -> None:
        """Without one of its parts, an entry could pass for another. So it is all, or nothing."""
        for home in self._origins.homes(table.keys):
            part = Table(home.slots)  # type: ignore[arg-type]
            if all(self._add_entries(part, name, home) for name in home.tables):
                for name, marks in part.columns.items():
                    table.put(name, home.positions, marks)

    def add_slots(self, table: Table, number_of: Callable[[Any], int]) -> None:
        """Each sample's place in the innermost dataset. All loaders must number those alike."""
        for home in self._origins.homes(table.keys):
            if id(home.dataset) not in self._numbers:
                self._numbers[id(home.dataset)] = digest(str(number_of(home.dataset))) >> 8
            table.put(SLOT, home.positions, of_numbers(home.slots, self._numbers[id(home.dataset)]))

    def _add_entries(self, part: Table, name: str, home: Home) -> bool:
        stored = bare(home.tables[name])
        if type(stored) in ARRAYS and stored.nbytes > MAX_STORED * len(stored):
            return False
        found = entries(stored, home.rows)
        if type(found) in ARRAYS and (whole := Fields.of(found)).keys() == {""}:
            marks = self._files.marks(name, whole[""], fingerprints(whole[""]), home.dataset)
            part.columns[STORED + name] = marks
            return True
        each = [Fields.of(entry, room=MAX_STORED_PARTS) for entry in found]
        sizes = (getattr(leaf, "nbytes", 0) for entry in each for leaf in entry.values())
        if any(one.unread or one.undecoded for one in each) or max(sizes, default=0) > MAX_STORED:
            return False
        self._add(part, each, STORED + name, home.dataset)
        return True

    def _fields(self, sample: Any) -> Fields:
        fields = Fields.of(sample, in_a_copy=self._in_a_copy)
        if fields.unread or fields.undecoded:
            self.unmarked += fields.unread + fields.undecoded
            fields[UNREAD] = bytes(2)  # so that the rules do not take a counter for all its content
        return fields

    def _has_a_column_for_each_field(self, batch: Fields, samples: list[Any]) -> bool:
        whole = all(is_column(column) and len(column) == len(samples) for column in batch.values())
        if whole and len(batch) <= MAX_FIELDS and [*batch] != self._alike:
            self._alike = [*self._fields(samples[0])]
        return whole and len(batch) <= MAX_FIELDS and [*batch] == self._alike


def _marks(sample: dict[str, Any]) -> list[tuple[str, int]]:
    marks = [(path, fingerprint(leaf)) for path, leaf in sample.items()]
    for i, (path, mark) in enumerate(marks[:MAX_FIELDS]):
        if _is_a_length(mark, (len(leaf) for leaf in sample.values() if is_column(leaf))):
            marks[i] = path, mark - NUMBER + LENGTH
    if rest := marks[MAX_FIELDS:]:
        kind = max(OTHER, *(mark & KIND for _, mark in rest))
        marks[MAX_FIELDS:] = [(REST, digest(repr(rest)) | kind)]
    return marks


def _is_a_length(mark: int, lengths: Iterable[int]) -> bool:
    return mark & KIND == NUMBER and 1 < number_in(mark) in lengths
