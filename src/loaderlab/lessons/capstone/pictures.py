"""The capstone's scores, and one photo from several pipelines."""

import io
import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from PIL import Image

from loaderlab import draw
from loaderlab.lessons.capstone.photos import as_subset
from loaderlab.lessons.common.images import CLASSES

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
    last_in_blue = [draw.GREY] * (len(scores) - 1) + [draw.BLUE]
    return draw.picture(
        "Validation photos that the model classifies correctly",
        draw.bars(scores, unit="{:.0%}".format, colours=last_in_blue, full=1),
        draw.table(rows, header=("for each class", *(f"{name}s" for name in CLASSES))),
        note="A score is the mean over the classes. Guessing scores 33%.",
    )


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
        rows = []
        for name, part in parts.items():
            readings = (part[positions[name][file]][0] for _ in range(READINGS))
            rows.append(draw.stack(name, draw.row(*map(_photo, readings), gap=6)))
        return draw.picture(f"Photo {index}, a {CLASSES[file[1]]}, read {READINGS} times", *rows)

    last = max(len(shared) - 1, 0)
    return draw.explore(frame, index=draw.Slider(0, 0, last, label="training photo"))


def _photo(image: torch.Tensor) -> draw.Piece:
    """Normalised values have no agreed white, so they are stretched from darkest to lightest."""
    values = image.double()
    levels = ((values - values.min()) / (values.max() - values.min()) * 255).nan_to_num().byte()
    small = Image.fromarray(levels.permute(1, 2, 0).contiguous().numpy())
    file = io.BytesIO()  # in whole pixels, where the browser would blur them
    small.resize((96, 72), Image.Resampling.NEAREST).save(file, "PNG")
    source = "data:image/png;base64," + b64encode(file.getvalue()).decode()
    return draw.Piece(f'<img src="{source}" alt="one reading of the photo" width="96">', "[image]")
