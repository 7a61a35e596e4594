"""The capstone's running scores and speeds, its line-up of pipelines, and a folder's survey."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from loaderlab import draw
from loaderlab.lessons.capstone.image_folders import Survey
from loaderlab.lessons.capstone.sample_pictures import strip
from loaderlab.lessons.common.images import CLASSES

MAX_ROWS = 20


def draw_scores(recalls: Mapping[str, Sequence[float]]) -> draw.Picture:
    """For each pipeline, its model's recall of each class, and their mean as the score."""
    rows: list[list[draw.Piece | str]] = []
    for number, (name, recall) in enumerate(recalls.items(), start=1):
        colour = draw.BLUE if number == len(recalls) else draw.GREY
        score = [("", sum(recall) / len(recall))]
        bar = draw.bars(score, unit="{:.0%}".format, colours=[colour], full=1)
        rows.append([name, bar, *(f"{share:.0%}" for share in recall)])
    return draw.picture(
        "Validation photos named rightly",
        draw.table(rows, header=("pipeline", "all", *(f"{name}s" for name in CLASSES))),
        note="The same network, starting weights and number of steps. Guessing scores 33%.",
    )


def draw_speeds(speeds: Mapping[str, float]) -> draw.Picture:
    """Photos a second after each change, and as a multiple of the first."""
    first = next(iter(speeds.values()))
    bars = draw.bars(
        speeds.items(),
        unit=lambda speed: f"{speed:,.0f}  ({speed / first:.1f}×)",
        colours=[draw.GREY] * (len(speeds) - 1) + [draw.BLUE],
    )
    return draw.picture("Photos a second, on this machine", bars)


def explore_lineup(training_sets: Mapping[str, Any]) -> draw.Explorer:
    """Six readings of one photo from each training set: what a model sees of it in six visits."""

    def frame(index: int) -> draw.Picture:
        rows = [
            (name, strip([dataset[index][0] for _ in range(6)]))
            for name, dataset in training_sets.items()
        ]
        label = next(iter(training_sets.values()))[index][1]
        return draw.picture(f"Six visits to photo {index}, a {CLASSES[label]}", draw.table(rows))

    last = min(map(len, training_sets.values())) - 1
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
