"""Turn what ``TarDataset`` was given, wids JSON indexes included, into a list of shards."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import Any, NamedTuple

from loaderlab.shards.paths import find_files, is_remote, local_paths
from loaderlab.text import printable

Location = str | os.PathLike[str]
Source = Location | Iterable[Location | Mapping[str, Any]]

MAX_JSON_BYTES = 256 * 2**20  # about a million shards
MAX_JSON_NESTING = 8


class Listed(NamedTuple):
    path: Path
    samples: int | None = None  # what "nsamples" claims


def find_shards(source: Source) -> list[Listed]:
    """The shards in the order given. A glob's matches are sorted, so every rank sees one order."""
    if isinstance(source, Set | Mapping | bytes) or not isinstance(source, os.PathLike | Iterable):
        raise TypeError(
            "TarDataset takes a path, a pattern, a wids JSON index, or a list of these or of "
            f"dicts with a 'url', not {type(source).__name__}."
        )
    entries = [source] if isinstance(source, str | os.PathLike) else source
    shards = [shard for entry in entries for shard in _expand(entry)]
    if not shards:
        raise ValueError("TarDataset needs at least one shard, and the list is empty.")
    return shards


def _expand(entry: Location | Mapping[str, Any]) -> list[Listed]:
    url = entry.get("url") if isinstance(entry, Mapping) else entry
    if not isinstance(url, str | os.PathLike):
        raise TypeError(f"A shard is a path, or a dict with a path as its 'url', not {entry!r}.")
    shards = []
    for path, by_glob in find_files(os.fspath(url)):
        is_index = path.suffix.lower() == ".json" and not by_glob
        shards += _read_wids_index(path, 0) if is_index else [Listed(path)]
    if isinstance(entry, Mapping) and len(shards) == 1:
        return [Listed(shards[0].path, _claimed(entry))]
    return shards


def _claimed(shard: Mapping[str, Any]) -> int | None:
    count = shard.get("nsamples")
    try:
        return None if count is None else int(count)
    except (TypeError, ValueError, OverflowError):
        url = printable(shard["url"])
        raise ValueError(f"'nsamples' of {url} must be a whole number, not {count!r}.") from None


def _read_wids_index(path: Path, depth: int) -> list[Listed]:
    name = printable(path)
    if path.stat().st_size > MAX_JSON_BYTES:
        raise ValueError(f"{name} is too large for a wids index: over {MAX_JSON_BYTES:,} bytes.")
    try:
        spec = json.loads(path.read_bytes())  # from bytes, json copes with a BOM and with UTF-16
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not valid JSON: {error}") from None
    version = spec.get("wids_version") if isinstance(spec, dict) else None
    if version != 1:
        raise ValueError(f"{name} is not a wids index: its wids_version is {version!r}, not 1.")
    shards = list(_listed_in(spec, path, depth))
    if not shards:
        raise ValueError(f"{name} lists no shards.")
    return shards


def _listed_in(spec: dict[str, Any], index: Path, depth: int) -> Iterator[Listed]:
    """The shards of ``shardlist``, then those of each part in ``datasets``, as in wids."""
    if depth > MAX_JSON_NESTING:
        raise ValueError(
            f"{printable(index)} nests datasets more than {MAX_JSON_NESTING} deep. "
            "Does it include itself?"
        )
    for shard in _objects(spec, "shardlist", index):
        yield Listed(_locate(shard.get("url"), spec.get("base"), index), _claimed(shard))
    for part in _objects(spec, "datasets", index):
        if "source_url" in part:
            yield from _read_wids_index(_locate(part["source_url"], None, index), depth + 1)
        elif "shardlist" in part:
            yield from _listed_in({"base": spec.get("base")} | part, index, depth + 1)
        else:
            raise ValueError(
                f"{printable(index)} has a dataset with neither a shardlist nor a source_url."
            )


def _objects(spec: dict[str, Any], name: str, index: Path) -> list[dict[str, Any]]:
    found = spec.get(name, [])
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        raise ValueError(
            f"{printable(index)} is not a wids index: its {name} must be a list of objects."
        )
    return found


def _locate(url: object, base: object, index: Path) -> Path:
    """A relative url starts at ``base`` if the file is there, and else at the index's folder."""
    if not isinstance(url, str) or not url:
        raise ValueError(
            f"{printable(index)} has an entry whose url is {url!r}, which is not a path."
        )
    bases = local_paths(base) if isinstance(base, str) and not is_remote(base) else []
    places = [index.parent / start / path for start in (*bases, "") for path in local_paths(url)]
    for place in places:
        if place.is_file():
            return place
    raise FileNotFoundError(
        f"{printable(index)} lists {url!r}, but there is no file {printable(places[0])}. "
        "A relative url starts at the index's own folder, and shards must be local."
    )
