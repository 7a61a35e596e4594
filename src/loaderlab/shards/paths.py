"""Find the files that one string names: a path, a ``file:`` url, a glob, braces or ``a::b``.

What really exists wins over a pattern, so 'run[1].tar' and 'a{1,2}.tar' can be files.
"""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from braceexpand import braceexpand

from loaderlab.text import printable

MAX_BRACE_NAMES = 1_000_000  # more is surely a typing mistake, and could fill the memory

_REMOTE = re.compile(r"[a-z][a-z0-9+.-]+://|pipe:", re.IGNORECASE)
_FILE_URL = re.compile(r"file:(?://(?:localhost)?(?=/)|(?!//))", re.IGNORECASE)
_ESCAPES = os.sep != "\\"  # as in a shell, '\{' is a plain brace. On Windows '\' ends a folder
_BRACE_TOKEN = re.compile(
    r"\{(?P<start>-?\d+|[A-Za-z])\.\.(?P<end>-?\d+|[A-Za-z])(?:\.\.-?(?P<step>\d+))?\}"
    r"|[{},]" + (r"|\\." if _ESCAPES else "")
)


class Found(NamedTuple):
    path: Path
    by_glob: bool = False


def find_files(text: str) -> Iterator[Found]:
    """As in webdataset, the text is first cut at each ``::``, and then its braces are expanded."""
    if found := _existing(text):
        yield from _once_each(found, text)
        return
    folder, rest = _after_folders(text)
    first, *others = rest.split("::")
    if others:
        for part in (folder + first, *others):
            yield from find_files(part)
        return
    for name in _expand_braces(rest):
        if not (own := _existing(folder + name)):
            origin = "" if name == rest else f", which is one of {text}"
            raise FileNotFoundError(
                printable(f"No file matches {folder + name or repr('')}{origin}.")
            )
        found += own
    yield from _once_each(found, text)


def _once_each(found: list[Found], pattern: str) -> Iterator[Found]:
    """Globs that overlap give a file once. A link to another match may or may not be meant."""
    seen: dict[str, Found] = {}
    for match in found:
        first = seen.setdefault(os.path.realpath(match.path), match)
        if first is match or not (first.by_glob or match.by_glob):
            yield match
        elif first.path != match.path:
            raise ValueError(
                f"{printable(pattern)} matches one file twice, as {printable(first.path)} and as "
                f"{printable(match.path)}. Narrow the pattern, or list the shards that you want."
            )


def is_remote(url: str) -> bool:
    return bool(_REMOTE.match(url)) and not _FILE_URL.match(url)


def local_paths(url: str) -> list[str]:
    """The paths that ``url`` can mean, the likeliest first.

    ``Path.as_uri`` writes a space as ``%20``. But f"file:{path}" encodes nothing, and WebDataset
    and wids decode nothing. So both readings are tried.
    """
    if is_remote(url):
        raise ValueError(
            f"{printable(url)} is not a local file. Download or mount the shards first."
        )
    if not (scheme := _FILE_URL.match(url)):
        return [url]
    from urllib.request import url2pathname  # slow to import, and seldom needed

    path = url[scheme.end() :]
    decoded = url2pathname(path.replace("?", "%3F").replace("#", "%23"))
    return [decoded, path, url] if "//" in scheme[0] else [path, decoded, url]


def _existing(text: str) -> list[Found]:
    paths = [Path(os.path.expanduser(path)) for path in local_paths(text) if path]
    for path in paths:
        # Unlike Path's methods, these accept a name that is too long, as a long pattern can be.
        if os.path.isdir(path):
            raise IsADirectoryError(
                printable(f"{path} is a folder. Name its shards, as in '{path / '*.tar'}'.")
            )
        if os.path.exists(path):
            return [Found(path.absolute())]
    for path in paths:
        folder = next(filter(os.path.isdir, path.parents), Path(path.anchor))
        if matches := glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True):
            return [Found((folder / match).absolute(), True) for match in sorted(matches)]
    return []


def _after_folders(text: str) -> tuple[str, str]:
    """Cut off the folders that exist. They are no part of a pattern, whatever they are called."""
    for slash in reversed(list(re.finditer(f"[/{re.escape(os.sep)}]", text))):
        folder = text[: slash.end()]
        readings = [] if is_remote(folder) else local_paths(folder)
        if any(os.path.isdir(os.path.expanduser(path)) for path in readings):
            return folder, text[slash.end() :]
    return "", text


def _expand_braces(pattern: str) -> Iterator[str]:
    if "{" not in pattern:
        return iter([pattern])
    if _count_names(pattern) > MAX_BRACE_NAMES:
        raise ValueError(
            f"{printable(pattern)} names more than {MAX_BRACE_NAMES:,} shards, the limit."
        )
    try:
        return braceexpand(pattern, escape=_ESCAPES)
    except ValueError:
        raise FileNotFoundError(
            f"No file matches {printable(pattern)}, and its braces are not in pairs."
        ) from None


def _count_names(pattern: str) -> int:
    """braceexpand puts every range in memory before it gives the first name, so count first.

    >>> _count_names("{train,val-{a..c}}-{00..18..2}.tar")
    40
    """
    earlier, current = 0, 1  # inside the open brace: names before its last comma, and after it
    outer: list[tuple[int, int]] = []
    for token in _BRACE_TOKEN.finditer(pattern):
        if token["start"]:
            start, end = (ord(x) if x.isalpha() else int(x) for x in token.group("start", "end"))
            current *= abs(end - start) // (int(token["step"] or 1) or 1) + 1
        elif token[0] == "{":
            outer.append((earlier, current))
            earlier, current = 0, 1
        elif token[0] == "," and outer:
            earlier, current = earlier + current, 1
        elif token[0] == "}" and outer:
            inside = earlier + current
            earlier, current = outer.pop()
            current *= inside
    return max([current, *(names for _, names in outer)])
