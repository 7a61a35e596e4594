"""The capstone's scores and speeds, one photo from several pipelines, and a folder's survey."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from typing import Any

from loaderlab import draw
from loaderlab.lessons.capstone.image_folders import Survey
from loaderlab.lessons.capstone.photos import as_subset
from loaderlab.lessons.capstone.sample_pictures import strip
from loaderlab.lessons.common.images import CLASSES

MAX_ROWS = 20
READINGS = 6  # enough to see whether an augmentation varies


def draw_scores(recalls: Mapping[str, Sequence[float]]) -> draw.Picture:
    """For each pipeline, its model's recall of each class, and their mean as the score.

    A class that validation never served has the recall NaN, and is left out of the mean.
    """
    scores, rows = [], []
    for name, recall in recalls.items():
        shares = [*map(float, recall), *[math.nan] * (len(CLASSES) - len(recall))]
        if known := [share for share in shares if not math.isnan(share)]:
            scores.append((name, sum(known) / len(known)))
        rows.append([name, *("not scored" if math.isnan(s) else f"{s:.0%}" for s in shares)])
    return draw.picture(
        "Validation photos that the model classifies correctly",
        draw.bars(scores, unit="{:.0%}".format, colours=_last_in_blue(scores), full=1),
        draw.table(rows, header=("for each class", *(f"{name}s" for name in CLASSES))),
        note="A score is the mean over the classes. Guessing scores 33%.",
    )


def draw_speeds(speeds: Mapping[str, float]) -> draw.Picture:
    """Photos a second after each change, and as a multiple of the first."""
    first = next(iter(speeds.values()), 0)
    bars = draw.bars(
        speeds.items(),
        unit=lambda speed: f"{speed:,.0f}" + (f"  ({speed / first:.1f}×)" if first else ""),
        colours=_last_in_blue(speeds),
    )
    return draw.picture("Photos a second, on this machine", bars)


def _last_in_blue(rows: Sized) -> list[draw.Colour]:
    return [draw.GREY] * (len(rows) - 1) + [draw.BLUE]


def explore_lineup(training_sets: Mapping[str, Any]) -> draw.Explorer:
    """One photo, read six times from each training set. The sets may be in different orders."""
    parts: dict[str, Any] = {name: as_subset(part) for name, part in training_sets.items()}
    positions = {
        name: {tuple(part.dataset.files[i]): at for at, i in enumerate(part.indices)}
        for name, part in parts.items()
    }
    first = next(iter(positions.values()), {})
    shared = [file for file in first if all(file in own for own in positions.values())]

    def frame(index: int) -> draw.Picture:
        if not shared:
            return draw.picture("No photo is in all of these training sets")
        file = shared[index]
        rows = [
            draw.stack(name, strip([part[positions[name][file]][0] for _ in range(READINGS)]))
            for name, part in parts.items()
        ]
        return draw.picture(f"Photo {index}, a {CLASSES[file[1]]}, read {READINGS} times", *rows)

    last = max(len(shared) - 1, 0)
    return draw.explore(frame, index=draw.Slider(0, 0, last, label="training photo"))


def draw_survey(found: Survey) -> draw.Picture:
    """A folder's classes, and each file that was left out with the reason."""
    sizes = Counter(label for _, label in found.files)
    classes = [(name, sizes[label]) for label, name in enumerate(found.classes)]
    parts = [draw.bars(classes[:MAX_ROWS], colours=[draw.tone(n) for n in range(MAX_ROWS)])]
    notes = [f"{len(classes) - MAX_ROWS:,} more classes."] if len(classes) > MAX_ROWS else []
    for kind, colour, reasons in [
        ("unreadable", draw.RED, found.unreadable),
        ("ignored", draw.GREY, found.ignored),
    ]:
        rows = [(draw.chip(kind, colour), draw.code(name), why) for name, why in reasons[:MAX_ROWS]]
        parts += [draw.table(rows)] if rows else []
        if len(reasons) > MAX_ROWS:
            notes.append(f"{len(reasons) - MAX_ROWS:,} more are in the survey's .{kind}.")
    if found.untried:
        notes.append(f"{found.untried:,} more images were left out untried: pass a larger limit.")
    title = f"{draw.count(len(found.files), 'readable image')} in "
    return draw.picture(
        title + draw.count(len(classes), "class", "classes"), *parts, note=" ".join(notes)
    )
