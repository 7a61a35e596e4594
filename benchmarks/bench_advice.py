"""Is the advice of `trace` right? Follow it, and compare the time of three epochs with the old one.

Each loader is traced for two epochs. If the first tip names settings, they are applied. Then the
old and the new loader take turns three times, and the ratio is that of their best times. A step
that sleeps stands for a GPU's. A tip that names no setting changes nothing, and counts as 1.
"""

import ast
import re
import sys
from time import perf_counter, sleep, thread_time

import torch
from timing import report
from torch.utils.data import DataLoader, IterableDataset, TensorDataset, get_worker_info

from loaderlab import trace


def compute(seconds: float) -> None:
    until = thread_time() + seconds
    while thread_time() < until:
        pass


class Samples:
    def __init__(self, work, count=160, size=8, start=0.0) -> None:
        self.work, self.count, self.size, self.start = work, count, size, start

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int):
        sleep(vars(self).pop("start", 0))  # once in each process
        self.work(index)
        return torch.zeros(self.size)


class Stream(IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        for _ in range(info.id if info else 0, 160, info.num_workers if info else 1):
            sleep(0.002)
            yield torch.zeros(8)


def on_all_cores(side: int):
    """A step that really trains, on as many threads as torch takes by default."""
    layers = [torch.nn.Conv2d(channels, 32, 3) for channels in (3, 32, 32)]
    model, images = torch.nn.Sequential(*layers), torch.randn(8, 3, side, side)
    return lambda: model(images).sum().backward()


ROWS = TensorDataset(torch.randn(4000, 20))
# For each: the dataset, the loader's settings, and the step.
KINDS = {
    "computes, for a GPU": (Samples(lambda _: compute(0.002)), {}, lambda: sleep(0.01)),
    "computes, beside a step that computes": (
        Samples(lambda _: compute(0.002)),
        {},
        lambda: compute(0.01),
    ),
    "computes on every core": (
        Samples(lambda _: compute(0.003)),
        {"num_workers": 2},
        lambda: sleep(0.002),
    ),
    "waits for storage": (Samples(lambda _: sleep(0.003)), {}, lambda: sleep(0.005)),
    "waits, with too few workers": (
        Samples(lambda _: sleep(0.004)),
        {"num_workers": 1},
        lambda: sleep(0.005),
    ),
    "a stream": (Stream(), {}, lambda: sleep(0.005)),
    "workers that start slowly": (Samples(int, start=0.3), {"num_workers": 2}, lambda: sleep(0.01)),
    "three slow batches": (
        Samples(lambda i: sleep(0.2 * (i in (40, 80, 120)))),
        {"num_workers": 2},
        lambda: sleep(0.01),
    ),
    "rows in memory, with workers": (ROWS, {"num_workers": 2}, lambda: None),
    "rows in memory, with a slow step": (ROWS, {"batch_size": 200}, lambda: sleep(0.02)),
    "short epochs": (Samples(lambda _: compute(0.0004), count=48), {}, lambda: sleep(0.002)),
    "large batches": (Samples(lambda _: compute(0.0003), size=600_000), {}, lambda: compute(0.005)),
}
THREADED = {
    f"{work} ms a sample, beside a step on all cores with images of {side}": (
        Samples(lambda _, work=work: compute(work / 1000), count=480),
        {},
        on_all_cores(side),
    )
    for work, side in ((0.5, 16), (2, 16), (8, 16), (0.5, 40), (2, 40))
}


def run(loader, step, epochs: int) -> float:
    began = perf_counter()
    for _ in range(epochs):
        for _ in loader:
            step()
    return perf_counter() - began


def follow(name: str, dataset, settings: dict, step) -> bool:
    settings = {"batch_size": 8} | settings
    run(traced := trace(DataLoader(dataset, **settings)), step, 2)
    tip = traced.summary().as_dict()["advice"][0]
    change = {key: ast.literal_eval(value) for key, value in re.findall(r"`(\w+)=(\w+)`", tip)}
    usual, ratio = torch.get_num_threads(), 1.0
    [advised] = map(int, re.findall(r"set_num_threads\((\d+)\)", tip) or [usual])

    def timed(settings: dict, threads: int) -> float:
        torch.set_num_threads(threads)
        return run(DataLoader(dataset, **settings), step, 3)

    if change:
        pairs = [(timed(settings, usual), timed(settings | change, advised)) for _ in range(3)]
        torch.set_num_threads(usual)
        change |= {"threads": advised} if advised != usual else {}
        old, new = map(min, zip(*pairs, strict=True))
        ratio = new / old
    return report(f"{name}: {change or tip[:40]}", ratio, at_most=1.05)


if __name__ == "__main__":
    print("Advice: the time after following it, over the time before")
    results = [follow(name, *kind) for name, kind in THREADED.items()]
    torch.set_num_threads(1)
    results += [follow(name, *kind) for name, kind in KINDS.items()]
    sys.exit(not all(results))
