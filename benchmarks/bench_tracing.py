"""What tracing costs, beside torch.profiler and py-spy, and how true its hot spots are.

Cost: an epoch's time over the plain loader's. The rivals take turns, and each ratio is of medians.
Each epoch gets a new trace, which looks for hot spots at its highest rate. A 100 µs sample spins on
the clock. Workers are persistent, so their start-up does not dilute the overhead. The loop does
nothing with a batch. py-spy runs at its default of 100 looks a second, if it is installed and may
attach; it cannot take turns, so its ratio is of two runs, one after the other.

Hot spots: each sample runs Python code, a C call that keeps the GIL, one that releases it, and a
sleep, and times each by itself. The result is the largest error of any share, in points.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from time import perf_counter

import torch
from timing import medians, report
from torch.utils.data import DataLoader

from loaderlab import trace

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
import planted


class Samples:
    def __init__(self, length: int, seconds: float) -> None:
        self.length, self.seconds = length, seconds

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> int:
        if self.seconds:
            until = perf_counter() + self.seconds
            while perf_counter() < until:
                pass
        return index


def compare(name: str, dataset: Samples, batch_size: int, workers: int, target: float | None):
    def loader():
        return DataLoader(dataset, batch_size, num_workers=workers, persistent_workers=workers > 0)

    def epoch(batches):
        for _ in batches:
            pass

    def profiled():
        with torch.profiler.profile():
            epoch(plain)

    plain = loader()
    rivals = {"plain": lambda: epoch(plain), "trace": lambda: epoch(trace(plain))}
    seconds = medians(rivals | {"profiler": profiled}, 15)
    setting = f"{name}, batches of {batch_size}, {workers} workers"
    met = report(f"trace: {setting}", seconds["trace"] / seconds["plain"], at_most=target)
    report("    torch.profiler", seconds["profiler"] / seconds["plain"])
    if spied := under_py_spy(rivals["plain"]):
        report("    py-spy", spied / medians({"plain": rivals["plain"]}, 5)["plain"])
    return met


def under_py_spy(run):
    if not (program := shutil.which("py-spy", path=Path(sys.executable).parent)):
        return None
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "record", "--subprocesses", "--idle", "--pid", str(os.getpid())]
        with subprocess.Popen([*command, "-o", f"{folder}/out"], stdout=subprocess.DEVNULL) as spy:
            time.sleep(0.5)
            seconds = medians({"run": run}, 5)["run"] if spy.poll() is None else None
            spy.send_signal(signal.SIGINT)
    return seconds


def planted_shares(scales: tuple[float, ...], workers: int):
    works = (
        planted.in_python,
        planted.in_c_with_the_gil,
        planted.in_c_without_the_gil,
        planted.asleep,
    )
    dataset = planted.Planted(int(1500 / sum(scales)), dict(zip(works, scales, strict=True)))
    traced = trace(DataLoader(dataset, 8, num_workers=workers, collate_fn=planted.add_up))
    true, found = sum(traced, Counter()), Counter()
    for spot in traced.summary().as_dict()["hot"]:
        found[spot["name"]] += spot["share"]
    error = max(abs(found[name] - true[name] / true.total()) for name in true)
    return report(f"about {scales} ms, {workers} workers", 100 * error, at_most=10)


def long_timeline():
    traced = trace(DataLoader(range(100_000), batch_size=None))
    list(traced)
    seconds = medians({"timeline": traced.timeline}, 3)["timeline"]
    return report("seconds to draw a timeline of 100,000 batches", seconds, at_most=1)


if __name__ == "__main__":
    print("Tracing: time of an epoch over the plain loader's")
    results = [
        compare("100 µs samples", Samples(3200, 100e-6), 32, 0, 1.05),
        compare("100 µs samples", Samples(6400, 100e-6), 32, 2, 1.05),
        compare("empty samples", Samples(64_000, 0), 32, 0, 2.5),
        compare("empty samples", Samples(12_800, 0), 32, 2, 2.5),
        compare("empty samples", Samples(4000, 0), 1, 0, 2.5),
        compare("100 µs samples", Samples(2000, 100e-6), 1, 0, None),
    ]
    print("Hot spots: the largest error of four planted shares, in points")
    mixes = [(1, 1, 1, 1), (6, 2, 1, 3), (1, 20, 5, 2), (0.2, 0.2, 0.2, 0.2), (0.5, 0.1, 3, 0.3)]
    results += [planted_shares(mix, workers) for mix in mixes for workers in (0, 2)]
    results.append(long_timeline())
    raise SystemExit(not all(results))
