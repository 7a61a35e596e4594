"""How near ``tune`` comes to the best of a whole grid of settings.

The grid times whole epochs with a plain loop, start-up included, and keeps the median of three. The
choice of ``tune`` and the grid's three best then take turns for five more epochs, so that a lucky
run does not decide. The result is the choice's time over the fastest of them.
The grid leaves out persistent workers, since ``tune`` never switches them on.
"""

import itertools
import sys
import time
import warnings
from pathlib import Path

import torch
from timing import medians, report
from torch.utils.data import DataLoader, TensorDataset

from loaderlab import tune

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from planted import Costly


def epoch_of(dataset, step: float, settings: dict):
    loader = DataLoader(dataset, 8, shuffle=True, **settings)

    def epoch():
        for _ in loader:
            if step:
                time.sleep(step)

    return epoch


def compare(name: str, dataset, step: float, workers: list[int]) -> bool:
    began = time.perf_counter()
    chosen = tune(DataLoader(dataset, 8, shuffle=True), step=step).settings
    took = time.perf_counter() - began
    names = "num_workers", "prefetch_factor", "persistent_workers"
    rows = [(0, None, False), *itertools.product(workers, (2, 8), [False])]
    grid = [dict(zip(names, row, strict=True)) for row in rows]
    grid.sort(key=lambda row: medians({"": epoch_of(dataset, step, row)}, 3)[""])
    finalists = {str(tuple(row.values())): row for row in (chosen, *grid[:3])}
    seconds = medians({key: epoch_of(dataset, step, row) for key, row in finalists.items()}, 5)
    best = min(seconds, key=seconds.get)
    print(f"  {name}: chose {next(iter(seconds))} in {took:.0f} s; the best is {best}")
    ratio = next(iter(seconds.values())) / min(seconds.values())
    return report("    time of the choice over the best", ratio, at_most=1.1)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "This DataLoader will create")
    print("tune, as (num_workers, prefetch_factor, persistent_workers)")
    in_memory = TensorDataset(torch.rand(2000, 16))
    results = [
        compare("waits, with a step", Costly(320, wait=0.003), 0.005, [1, 2, 4, 6, 8, 16]),
        compare("waits, alone", Costly(320, wait=0.003), 0, [2, 4, 8, 16, 32, 40]),
        compare("computes, with a step", Costly(320, work=2), 0.005, [1, 2, 3, 4, 8]),
        compare("in memory", in_memory, 0, [1, 2, 4]),
        compare("in memory, with a step", in_memory, 0.001, [1, 2, 4]),
    ]
    raise SystemExit(not all(results))
