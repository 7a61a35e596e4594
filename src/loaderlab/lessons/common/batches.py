"""Batches as rows of boxes, and the stages that a loader takes them through."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import torch
from torch.utils.data import DataLoader

from loaderlab import draw

MAX_BOXES = 200  # in one row, so that an endless loader can be drawn too


def sample_box(value: Any, *, hollow: bool = False) -> draw.Piece:
    """A number keeps its colour in every picture. 30, the value of sample 3, has that of 3."""
    if not isinstance(value, int):
        return draw.chip(str(value)[:30], hollow=hollow)
    return draw.chip(value, draw.tone(value if value % 10 else value // 10), hollow=hollow)


def boxes(value: Any) -> draw.Piece:
    """A box for a number, and a frame of boxes for a tensor, list or range."""
    value = value.tolist() if isinstance(value, torch.Tensor) else value
    if isinstance(value, list | tuple | range):
        return draw.group(*map(boxes, value[:MAX_BOXES]))
    return sample_box(value)


def one_pass(source: Iterable[Any]) -> draw.Piece:
    items = [boxes(item) for item in islice(source, MAX_BOXES + 1)]
    shown: list[draw.Piece | str] = [*items[:MAX_BOXES], *["…"] * (len(items) > MAX_BOXES)]
    return draw.row(*shown, gap=5) if items else draw.muted("nothing")


def draw_passes(title: str, sources: Mapping[str, Iterable[Any]]) -> draw.Picture:
    """Loop once over each loader or sampler, and draw what it yields.

    >>> draw_passes("Five in twos", {"loader": DataLoader(range(5), batch_size=2)})
    Five in twos
    loader  [0 1] [2 3] [4]
    """
    rows = ((draw.code(name), one_pass(source)) for name, source in sources.items())
    return draw.picture(title, draw.table(rows))


def draw_epochs(title: str, source: Iterable[Any], epochs: int = 3) -> draw.Picture:
    return draw_passes(title, {f"epoch {epoch}": source for epoch in range(epochs)})


def draw_visits(title: str, served: Iterable[int], length: int) -> draw.Picture:
    """A column for each index below ``length``, with a box for each time that it was served."""
    visits = Counter(int(index) for index in served)
    columns = [
        draw.element(
            *(draw.element(sample_box(index, hollow=not visits[index]), style="margin-top:2px"),)
            * max(visits[index], 1),
            joiner="+",
        )
        for index in range(length)
    ]
    missed = sum(not visits[index] for index in range(length))
    repeated = sum(times > 1 for times in visits.values())
    note = f"One box a visit. {missed} never served (dashed), {repeated} served more than once."
    return draw.picture(title, draw.row(*columns, align="flex-end"), note=note)


def draw_pipeline(loader: DataLoader[Any]) -> draw.Picture:
    """Take one epoch of a small map-style loader through its stages, one stage a row."""
    if loader.batch_sampler is None:
        raise ValueError("draw_pipeline needs a loader that batches: batch_size is None here.")
    index_lists = [list(indices) for indices in islice(loader.batch_sampler, MAX_BOXES)]
    fetched = [[loader.dataset[index] for index in indices] for indices in index_lists]

    def box(index: Any, label: Any) -> draw.Piece:
        return draw.chip(label, draw.tone(index) if isinstance(index, int) else draw.GREY)

    def stage(name: str, owner: object, job: str, *items: draw.Piece) -> list[draw.Piece]:
        who = getattr(owner, "__name__", type(owner).__name__)
        return [draw.stack(draw.bold(name), draw.muted(f"{who}: {job}"), gap=0), draw.row(*items)]

    grouped = [draw.group(*(box(i, i) for i in indices)) for indices in index_lists]
    samples = [draw.group(*map(box, *pair)) for pair in zip(index_lists, fetched, strict=True)]
    batches = [draw.chip(repr(loader.collate_fn(batch))) for batch in fetched]
    rows = [
        stage("batch sampler", loader.batch_sampler, "groups the indices", *grouped),
        stage("dataset", loader.dataset, "an index becomes a sample", *samples),
        stage("collate_fn", loader.collate_fn, "a list becomes a batch", *batches),
    ]
    if sampler := getattr(loader.batch_sampler, "sampler", None):
        order = [box(i, i) for indices in index_lists for i in indices]
        rows.insert(0, stage("sampler", sampler, "picks the order", *order))
    return draw.picture("One epoch, from top to bottom", draw.table(rows))


def explore_loader() -> draw.Explorer:
    """Three epochs of a real loader over ``range(samples)``."""

    def frame(samples: int, batch_size: int, shuffle: bool, drop_last: bool) -> draw.Picture:
        dataset: Any = range(samples)
        generator = torch.Generator().manual_seed(0)
        loader = DataLoader(dataset, batch_size, shuffle, drop_last=drop_last, generator=generator)
        rows = []
        for epoch in range(3):
            batches = [batch.tolist() for batch in loader]
            left_out = sorted(set(dataset).difference(*batches))
            dashed = (sample_box(index, hollow=True) for index in left_out)
            rows.append((f"epoch {epoch}", draw.row(*map(boxes, batches), *dashed, gap=5)))
        title = f"{draw.count(samples, 'sample')}, and len(loader) is {len(loader)}"
        return draw.picture(
            title, draw.table(rows), note="A dashed sample is left out." * bool(left_out)
        )

    return draw.explore(
        frame,
        samples=draw.Slider(10, 1, 24),
        batch_size=draw.Slider(4, 1, 12),
        shuffle=False,
        drop_last=False,
    )
