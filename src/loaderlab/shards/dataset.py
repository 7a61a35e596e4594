"""``TarDataset``: many shards behind one index."""

import codecs
import operator
import warnings
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import Any, SupportsIndex, get_args

from torch.utils.data import Dataset

from loaderlab.shards import saved
from loaderlab.shards.progress import Progress
from loaderlab.shards.repeats import Repeats, warn_of_repeats
from loaderlab.shards.shard import Shard
from loaderlab.shards.sources import Listed, Location, Source, find_shards


class TarDataset(Dataset[Any]):
    """Random access to the samples in uncompressed tar files.

    ``source`` is a path, a pattern such as ``*.tar`` or ``{00..29}.tar``, a wids JSON index of
    local shards, or a list of these or of wids' ``{"url": ...}`` dicts. Members whose paths agree
    up to the first dot of the file name form one sample: a dict of bytes, which goes through
    ``transform`` if there is one. Each shard is scanned once, and its offsets are saved in
    ``index_dir``, by default in your cache folder. ``encoding`` is that of the names.

    If a shard holds a name more than once, the last member wins and you get a warning.
    ``repeats="last"`` does the same without the warning. ``repeats="separate"`` keeps them all, as
    separate samples.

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
        repeats: Repeats = "warn",
    ) -> None:
        if transform is not None and not callable(transform):
            raise TypeError(
                f"transform must be callable, not {type(transform).__name__}. "
                "Several shards go in one list."
            )
        if repeats not in get_args(Repeats):
            raise ValueError(f"repeats must be 'warn', 'last' or 'separate', not {repeats!r}.")
        self.transform = transform
        encoding = codecs.lookup(encoding).name
        folder = Path(saved.default_folder() if index_dir is None else index_dir)
        folder = folder.expanduser().absolute()
        listed = find_shards(source)
        with closing(Progress(sum(entry.path.stat().st_size for entry in listed))) as progress:
            self._shards = [Shard(path, encoding, folder, progress, repeats) for path, _ in listed]
        self._starts = list(accumulate(self.lengths, initial=0))
        if repeats == "warn":
            warn_of_repeats((shard.path, shard.index.repeated) for shard in self._shards)
        oddities = (*_unequal_fields(self._shards), *_without_samples(self._shards))
        for message in (*oddities, *_miscounted(listed, self.lengths)):
            warnings.warn(message, stacklevel=2)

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


def _unequal_fields(shards: list[Shard]) -> Iterator[str]:
    counts: Counter[tuple[str, ...]] = Counter()
    examples: dict[tuple[str, ...], str] = {}
    for shard in shards:
        for fields, samples, key in shard.index.field_sets:
            counts[tuple(fields)] += samples
            listing = ", ".join(fields[:6]) + (", ..." if len(fields) > 6 else "")
            examples.setdefault(tuple(fields), f"{key!r} in {shard.path.name} has {listing}")
    if len(counts) > 1:
        usual, odd = (examples[fields] for fields, _ in counts.most_common(2))
        yield (
            f"Samples have different fields: {odd}, but {usual}. A key ends at the first dot of "
            "a file name, so look for a missing file or a dot in a base name."
        )
    elif counts and sum(field.count(".") > 1 for field in next(iter(counts))) > counts.total():
        # With cat.1.jpg, cat.2.jpg, dog.1.jpg and so on, the few samples that form are all alike.
        formed = "one sample" if counts.total() == 1 else f"only {counts.total():,} samples"
        yield (
            f"All members form {formed}: {next(iter(examples.values()))}. A key ends at the "
            "first dot of a file name, so look for a dot in the base names."
        )


def _without_samples(shards: list[Shard]) -> Iterator[str]:
    for shard in shards:
        if len(shard.index) == 0:
            with shard.path.open("rb") as file:
                if any(file.read(512)):  # an empty archive is all zeros
                    yield (
                        f"{shard.path.name} has members but no samples. A sample's file name "
                        "needs an extension, as in 'cats/0007.jpg'."
                    )
                    return


def _miscounted(listed: list[Listed], lengths: list[int]) -> Iterator[str]:
    for (path, claimed), found in zip(listed, lengths, strict=True):
        if claimed not in (None, found):
            yield (
                f"'nsamples' counts {claimed:,} samples in {path.name}, but it holds "
                f"{found:,}, which are used. The shard has changed, or wids groups it differently."
            )
            return
