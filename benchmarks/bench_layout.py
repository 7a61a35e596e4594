"""The cost of drawing a layout.

Redraw: the time from new text in the playground to the new HTML in its widget, against the same
frame in matplotlib, rendered to PNG. Both parse the text, take the steps and read the same values.
matplotlib reuses one figure without axes or ticks, and draws the table, grids, storage and paths
with fewer captions. Neither side includes the browser.

Elision: ``layout`` and its HTML for a billion expanded elements, against a 3 by 4 matrix.
"""

import io
import sys
from itertools import cycle

import torch
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from timing import medians, report

from loaderlab import draw, layout
from loaderlab.tensors import playground
from loaderlab.tensors.chains import apply
from loaderlab.tensors.parsing import parse_steps
from loaderlab.tensors.reading import reader_for
from loaderlab.tensors.selection import select_blocks

CHAINS = (".t()[1:]", ".t()[:3]")  # a widget redraws only when its text changes


def matplotlib_frame(figure: Figure, steps: str) -> bytes:
    [axes] = figure.axes
    for artist in [*axes.texts, *axes.collections, *axes.lines]:
        artist.remove()
    start = result = torch.arange(12.0).view(3, 4)
    for y, step in enumerate([None, *parse_steps(steps)]):
        result = apply(step, result) if step else result
        row = (step.text if step else "x", tuple(result.shape), result.stride())
        axes.text(0, y, f"{row}  {result.storage_offset()}  {result.is_contiguous()}")
    [block] = select_blocks({"x": reader_for(start), "result": reader_for(result)})
    boxes = []

    def box(x: float, y: float, position: int, label: str) -> None:
        boxes.append(Rectangle((x, y), 0.95, 1.4, color=draw.tone(position // 16).hex, alpha=0.3))
        axes.text(x + 0.5, y + 0.7, f"{label}\n+{position}", ha="center", va="center", size=8)

    for position, label in block.strips[0].labels:
        box(position / 4, 9, position, label)
    for number, grid in enumerate(block.grids):
        path = [(c.position / 4 + 0.5, 11.5 + 4 * number + c.index[0]) for c in grid.cells]
        axes.plot(*zip(*path, strict=True), "o-", markersize=12)
        for cell, point in zip(grid.cells, path, strict=True):
            box(6 * number + cell.index[1], 3 + 1.5 * cell.index[0], cell.position, cell.label)
            axes.text(*point, str(cell.order), ha="center", va="center", size=7)
    axes.add_collection(PatchCollection(boxes, match_original=True))
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()


def redraw() -> bool:
    text = playground().controls["steps"]
    figure = Figure(figsize=(6, 6))
    figure.add_axes((0, 0, 1, 1), xlim=(-0.2, 12.2), ylim=(19, -1)).set_axis_off()
    ours, theirs = cycle(CHAINS[::-1]), cycle(CHAINS[::-1])
    seconds = medians(
        {
            "playground": lambda: setattr(text, "value", next(ours)),
            "matplotlib": lambda: matplotlib_frame(figure, next(theirs)),
        },
        rounds=30,
    )
    for name, took in seconds.items():
        report(f"redraw with {name}, ms", took * 1e3)
    ratio = seconds["playground"] / seconds["matplotlib"]
    return report("playground / matplotlib", ratio, at_most=0.5)


def elision() -> bool:
    tensors = {
        "twelve": torch.arange(12.0).view(3, 4),
        "a billion in 1 dimension": torch.ones(1).expand(10**9),
        "a billion in 2 dimensions": torch.arange(1000.0).expand(10**6, 1000),
        "a billion in 3 dimensions": torch.arange(1000.0).expand(1000, 1000, 1000),
    }
    seconds = medians(
        {name: lambda t=t: layout(t)._repr_mimebundle_() for name, t in tensors.items()}, rounds=200
    )
    twelve = seconds.pop("twelve")
    report("layout of twelve elements, ms", twelve * 1e3)
    met = [report(f"{name} / twelve", took / twelve, at_most=1.5) for name, took in seconds.items()]
    return all(met)


if __name__ == "__main__":
    print("Drawing layouts")
    sys.exit(0 if all([redraw(), elision()]) else 1)
