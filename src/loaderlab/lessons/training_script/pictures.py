"""Pictures for lesson 15, Your own training script."""

import io
import random
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from loaderlab import draw, resources
from loaderlab.diagnosis import Finding, Report

IGNORED = -100  # the label that torch's losses leave out
MAX_IMAGES, MAX_PAIRS, MAX_CHIPS = 8, 6, 120
ZOOM = 3
VIDEOS = 8
_LEVELS = {"fault": draw.RED, "risk": draw.ORANGE, "note": draw.SKY}


def draw_findings(report: Report) -> draw.Picture:
    """A report in short: one row for each finding, without its fix."""
    rows = [
        (draw.chip(one.level, _LEVELS[one.level]), _code_and_place(one), draw.prose(one.evidence))
        for one in report.findings
    ]
    nothing = "Nothing." if report.ok else "It could not tell. `print(report)` says why."
    return draw.picture("What was found?", draw.table(rows) if rows else draw.prose(nothing))


def _code_and_place(finding: Finding) -> draw.Piece:
    place = Path(finding.where).name if Path(finding.where).is_absolute() else finding.where
    lines = draw.stack(draw.bold(finding.code), draw.muted(f"at {place}"), gap=0)
    return draw.element(lines, style="white-space:nowrap")


def draw_waits(runs: Mapping[str, Mapping[str, Any]]) -> draw.Picture:
    """Each run is one entry of ``"loaders"`` in the JSON of ``watch``."""
    waits = [
        (name, (facts["seconds"]["startup"] + facts["seconds"]["wait"]) / max(facts["batches"], 1))
        for name, facts in runs.items()
    ]
    return draw.picture(
        "How long does the loop wait for an average batch?",
        draw.bars(waits, unit=draw.duration),
        note="Starting and stopping workers counts as waiting.",
    )


def draw_threads(loaders: Mapping[str, Iterable[Mapping[str, Any]]]) -> draw.Picture:
    """Each loader serves dicts of ``worker`` (or None) and of each library's number of threads."""
    rows: list[list[draw.Piece | str]] = []
    for name, loader in loaders.items():
        workers = {seen["worker"]: seen for seen in loader}
        for number, (worker, seen) in enumerate(sorted(workers.items())):
            who = "no worker" if worker is None else f"worker {worker}"
            box = draw.chip("▮", draw.GREY if worker is None else draw.tone(worker))
            pools = [
                draw.row(f"{library}: {threads}", *[box] * threads)
                for library, threads in seen.items()
                if library != "worker"
            ]
            rows.append(["" if number else name, who, *pools])
    return draw.picture(
        "How many threads may each worker use?",
        draw.table(rows),
        note=f"One box is one thread. Cores that this process may use: {resources.cores():g}.",
    )


def draw_split(training: Iterable[int], validation: Iterable[int]) -> draw.Picture:
    """Which indices each part holds, and which of them are in both."""
    parts = {"training": set(training), "validation": set(validation)}
    both = parts["training"] & parts["validation"]

    def chips(indices: set[int]) -> draw.Piece:
        boxes = (
            draw.chip(f"{index}!", draw.RED) if index in both else draw.chip(index)
            for index in sorted(indices)[:MAX_CHIPS]
        )
        return draw.row(*boxes, *["…"] * (len(indices) > MAX_CHIPS))

    return draw.picture(
        "Which samples are in both parts?",
        draw.table((name, chips(indices)) for name, indices in parts.items()),
        f"{len(both)} of {len(parts['validation'])} validation samples are also trained on.",
        note="A sample with ! is in both parts." if both else "",
    )


def explore_leaks() -> draw.Explorer:
    return draw.explore(
        draw_videos,
        frames=draw.Slider(6, 1, 10, label="frames of each video"),
        percent=draw.Slider(25, 10, 50, step=5, label="percent for validation"),
        unit=draw.Choice("frames", ("frames", "videos"), label="split by"),
    )


def draw_videos(frames: int, percent: int, unit: str) -> draw.Picture:
    """Split the frames of some videos at random, and mark those that leak."""
    everything = [(video, frame) for video in range(VIDEOS) for frame in range(frames)]
    rng = random.Random(0)
    if unit == "videos":
        chosen = rng.sample(range(VIDEOS), round(VIDEOS * percent / 100))
        held = {(video, frame) for video, frame in everything if video in chosen}
    else:
        held = set(rng.sample(everything, round(len(everything) * percent / 100)))
    trained = {video for video, frame in everything if (video, frame) not in held}

    def box(video: int, frame: int) -> draw.Piece:
        if (video, frame) not in held:
            return draw.chip("t")
        return draw.chip("V!", draw.RED) if video in trained else draw.chip("V", draw.GREEN)

    rows = [
        (f"video {video}", draw.row(*(box(video, frame) for frame in range(frames))))
        for video in range(VIDEOS)
    ]
    leaking = sum(video in trained for video, _ in held)
    return draw.picture(
        "Has the model seen a near copy of this frame?",
        draw.table(rows),
        f"{leaking} of {len(held)} validation frames come from a video that is trained on.",
        note="t: training. V: validation. V!: validation, with a near copy in training.",
        model=True,
    )


def draw_pairs(pairs: Iterable[tuple[str, str]]) -> draw.Picture:
    """Two file names belong together if they hold the same number."""
    judged = [(a, b, re.findall(r"\d+", a) == re.findall(r"\d+", b)) for a, b in pairs]
    rows = [
        (draw.code(a), draw.code(b), draw.chip(*_verdict(fits)))
        for a, b, fits in judged[:MAX_PAIRS]
    ]
    wrong = sum(not fits for *_, fits in judged)
    return draw.picture(
        "Does each photo get its own mask?",
        draw.table(rows, header=("photo", "mask", "")),
        f"{wrong} of {len(judged)} photos get the mask of another photo.",
        note=f"These are the first {MAX_PAIRS} pairs." if len(judged) > MAX_PAIRS else "",
    )


def _verdict(fits: bool) -> tuple[str, draw.Colour]:
    return ("right", draw.GREEN) if fits else ("wrong", draw.RED)


def draw_targets(batch: Mapping[str, torch.Tensor]) -> draw.Picture:
    """Each position's label, and whether the loss counts it."""
    labels, real = batch["labels"], batch["attention_mask"].bool()

    def box(label: int, is_real: bool) -> draw.Piece:
        if label == IGNORED:
            return draw.chip("–", hollow=True)
        return draw.chip(label, draw.BLUE) if is_real else draw.chip(f"{label}!", draw.RED)

    rows = zip(labels.tolist(), real.tolist(), strict=True)
    counted = labels != IGNORED
    return draw.picture(
        "Which labels does the loss count?",
        draw.table([*map(box, *row)] for row in rows),
        f"{int((counted & ~real).sum())} of the {int(counted.sum())} counted labels are padding.",
        note=f"!: padding that counts. –: a label of {IGNORED}, which does not count.",
    )


def draw_masks(title: str, batches: Iterable[Sequence[torch.Tensor]]) -> draw.Picture:
    """The first images of some ``(images, masks)`` batches, each with the edge of its mask."""
    pairs = (pair for images, masks in batches for pair in zip(images, masks, strict=True))
    return draw.picture(
        title,
        draw.row(*(_outlined(*pair) for pair in islice(pairs, MAX_IMAGES)), gap=6),
        note="The line is the edge of the mask.",
    )


def _outlined(image: torch.Tensor, mask: torch.Tensor) -> draw.Piece:
    colours = (image.cpu().clamp(0, 1) * 255).round().byte().expand(3, -1, -1).permute(1, 2, 0)
    pixels, inside = (
        array.numpy().repeat(ZOOM, 0).repeat(ZOOM, 1)
        for array in (colours, mask.cpu().reshape(mask.shape[-2:]) > 0.5)
    )
    shifts = [np.roll(inside, step, axis) for step in (-2, 2) for axis in (0, 1)]
    words = f"object {_side(pixels.mean(2) > 127)}, mask {_side(inside)}"
    pixels[inside & ~np.all(shifts, axis=0)] = draw.RED
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    source = "data:image/png;base64," + b64encode(file.getvalue()).decode()
    return draw.Piece(f'<img src="{source}" alt="{words}" width="90">', f"[{words}]")


def _side(marked: np.ndarray) -> str:
    columns = marked.nonzero()[1]
    if not len(columns):
        return "absent"
    return "left" if columns.mean() < marked.shape[1] / 2 else "right"
