"""``TarDataset``: many shards behind one index."""

import codecs
import operator
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import Any, SupportsIndex

from torch.utils.data import Dataset

from loaderlab.shards import checks, saved
from loaderlab.shards.grouping import GroupBy
from loaderlab.shards.progress import Progress
from loaderlab.shards.repeats import Repeats
from loaderlab.shards.shard import Shard
from loaderlab.shards.sources import Location, Source, find_shards


class TarDataset(Dataset[Any]):
    """Random access to the samples in uncompressed tar files.

    ``source`` is a path, a pattern such as ``*.tar`` or ``{00..29}.tar``, a wids JSON index of
    local shards, or a list of these or of wids' ``{"url": ...}`` dicts. Members whose paths agree
    up to the first dot of the file name form one sample: a dict of bytes, which goes through
    ``transform`` if there is one. Each shard is scanned once, and its offsets are saved in
    ``index_dir``, by default in your cache folder. ``encoding`` is that of the names.

    Where the names do not show which members form a sample, you get a ``ValueError`` that names
    the option which settles it. ``repeats`` is for a name that occurs again: ``"last"`` takes it
    for a correction, and ``"separate"`` for another sample. ``group_by`` is for names such as
    ``cat.0.jpg``: a key ends at the ``"first-dot"`` or the ``"last-dot"``, or each ``"file"`` is
    a sample.

    >>> import io, tarfile, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = Path(folder.name, "pets.tar")
    >>> files = {"0.txt": b"cat", "0.cls": b"3", "1.txt": b"dog", "1.cls": b"5"}
    >>> with tarfile.open(path, "w") as tar:
    ...     for name, data in files.items():
    ...         header = tarfile.TarInfo(name)
    ...         header.size = len(data)
    ...         tar.addfile(header, io.BytesIO(data))
    >>> TarDataset(path)[-1]
    {'__key__': '1', '.txt': b'dog', '.cls': b'5'}
    >>> list(TarDataset(path, transform=lambda sample: int(sample[".cls"])))
    [3, 5]
    >>> folder.cleanup()
    """

    def __init__(
        self,
        source: Source,
        transform: Callable[[dict[str, Any]], Any] | None = None,
        *,
        index_dir: Location | None = None,
        encoding: str = "utf-8",
        repeats: Repeats = None,
        group_by: GroupBy = None,
    ) -> None:
        if transform is not None and not callable(transform):
            raise TypeError(
                f"transform must be callable, not {type(transform).__name__}. "
                "Several shards go in one list."
            )
        if repeats not in (None, "last", "separate", "warn"):
            raise ValueError(f"repeats must be 'last' or 'separate', not {repeats!r}.")
        self.transform = transform
        encoding = codecs.lookup(encoding).name
        folder = Path(saved.default_folder() if index_dir is None else index_dir)
        folder = folder.expanduser().absolute()
        listed = find_shards(source)
        with closing(Progress(sum(entry.path.stat().st_size for entry in listed))) as progress:
            self._shards = [
                Shard(path, encoding, folder, progress, repeats, group_by) for path, _ in listed
            ]
        self._starts = list(accumulate(self.lengths, initial=0))
        if repeats != "separate" and group_by != "file":
            checks.refuse_split_samples(self._shards, self._starts)
        checks.check_counts(self._shards, [entry.samples for entry in listed])
        checks.warn_of_unequal_fields(self._shards)

    @property
    def lengths(self) -> list[int]:
        """The number of samples in each shard, for samplers that keep to one shard at a time."""
        return [len(shard.index) for shard in self._shards]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: SupportsIndex) -> Any:
        starts = self._starts
        position = operator.index(index)  # takes NumPy and torch integers, and refuses floats
        if position < 0:
            position += starts[-1]
        if not 0 <= position < starts[-1]:
            raise IndexError(f"Index {index} is out of range for {len(self):,} samples.")
        shard = bisect_right(starts, position) - 1
        sample = self._shards[shard].read(position - starts[shard])
        return sample if self.transform is None else self.transform(sample)

    def __iter__(self) -> Iterator[Any]:
        # Python's fallback would take an IndexError inside the transform for the end of the data.
        return (self[position] for position in range(len(self)))

    def close(self) -> None:
        """Close the shards now, as Windows needs before it deletes one. A read reopens them."""
        for shard in self._shards:
            shard.close()

    def __repr__(self) -> str:
        return f"<TarDataset samples={len(self):,} shards={len(self._shards):,}>"
