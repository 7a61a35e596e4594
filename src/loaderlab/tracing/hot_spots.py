"""Rank the places where the fetches spent their time."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from loaderlab.observing import Place

Line = tuple[str, int]

NOTABLE = 0.05  # of its caller's time: a function below this does not split its caller


class HotSpot(NamedTuple):
    name: str
    share: float  # of the time that fetching and collating took
    lines: list[tuple[Line, float]]  # of the user's code, with their shares, the largest first
    library: Line | None  # where it was, if it is a library's transform or function


def rank(places: Mapping[Place, float]) -> list[HotSpot]:
    whole = sum(places.values())
    under: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for place, seconds in places.items():
        for depth, name in enumerate(place.names):
            under[place.names[:depth]][name] += seconds  # type: ignore[assignment]
    groups: defaultdict[tuple[str, Line | None], dict[Place, float]] = defaultdict(dict)
    for place, seconds in places.items():
        name = _name(place.names, under)
        # A dataset's method does many things, so each of its lines is a hot spot of its own.
        groups[name, place.own if name.endswith("__") else None][place] = seconds / whole
    spots = [_spot(name, shares) for (name, _), shares in groups.items()]
    return sorted(spots, key=lambda spot: -spot.share)


def _name(names: tuple[str, ...], under: Mapping[tuple[str, ...], Counter[str]]) -> str:
    """Go down to the last function that has a rival. Those below it are only its helpers."""
    root = names[0]
    says_little = root.endswith(("__", "<lambda>"))
    chosen = names[1] if says_little and len(names) > 1 else root
    for depth in range(1, len(names)):
        callees = under[names[:depth]]
        enough = NOTABLE * under[names[: depth - 1]][names[depth - 1]]
        if sum(seconds >= enough for seconds in callees.values()) > 1:
            chosen = names[depth] if says_little else f"{root}: {names[depth]}"
    return chosen


def _spot(name: str, shares: Mapping[Place, float]) -> HotSpot:
    lines: defaultdict[Line, float] = defaultdict(float)
    for place, share in shares.items():
        if place.own:
            lines[place.own] += share
    library = max(shares, key=shares.__getitem__).library
    return HotSpot(name, sum(shares.values()), sorted(lines.items(), key=lambda x: -x[1]), library)
