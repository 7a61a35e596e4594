"""Build the loaders on real ranks, and run the experiments on each."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.distributed as dist

from loaderlab.diagnosis.bench import Bench, Clock, Step, how_it_ended
from loaderlab.diagnosis.experiments.serving import serve_epochs
from loaderlab.diagnosis.experiments.survey import survey
from loaderlab.diagnosis.gather import look_inside, try_resuming
from loaderlab.diagnosis.job import Job
from loaderlab.findings.ranks import may_lose_samples
from loaderlab.recording.evidence import Evidence, Settings, by_role
from loaderlab.sandbox import forking, gate
from loaderlab.sandbox.journal import Journal
from loaderlab.sandbox.launching import Pace, launch
from loaderlab.sandbox.records import Declined, Misuse
from loaderlab.text import printable


def gather_on_ranks(
    make: Callable[..., list[Job]], held: list[Any], ranks: int, seconds: float
) -> list[Evidence]:
    """``make(rank=..., ranks=...)`` builds one rank's loaders, from what is ``held``."""
    clock = Clock.of(seconds)
    if not forking.can_fork():
        why = "Ranks are started as forks, and this platform cannot fork."
        return [Evidence(Settings(ranks=ranks), [Declined(why)])]
    found = _launch(make, held, ranks, clock, clock.left * 0.85, inside=True)
    training = by_role(found)[0]
    if may_lose_samples(training):
        alone = _launch(make, held, 1, clock, clock.left, inside=False)[0]
        training[0].add(replace(one, name="one rank") for one in alone.passes())
        training[0].add(replace(one, name="one rank, listed") for one in alone.passes("listed"))
    return found


def _launch(
    make: Callable[..., list[Job]],
    held: list[Any],
    ranks: int,
    clock: Clock,
    seconds: float,
    inside: bool,
) -> list[Evidence]:
    until = time.monotonic() + seconds

    def work(journal: Journal, rank: int, pace: Pace) -> None:
        try:
            with gate.reading():
                jobs = make(rank=rank, ranks=ranks)
        except (TypeError, ValueError) as error:
            journal.write(Misuse(f"on rank {rank}, {error}"))
            raise
        own = Clock(until - seconds * 0.05, clock.patience)
        with gate.reading(), own.within(0.55), ExitStack() as stack:
            benches = [stack.enter_context(Bench.opened(job, own)) for job in jobs]
            steps: list[Step] = []
            for bench in benches[: inside * (1 if rank else 2)]:
                bench.probe(survey, "the sampler, and pickling", 0.25)
                steps += [(1 if steps else 3, partial(look_inside, bench, briefly=rank > 0))]
            if inside and rank == 0:
                steps += [(1, partial(try_resuming, benches[0]))]
            own.share_out(steps)
        for bench in benches:
            journal.write((bench.job.settings, bench.evidence.everything))
        # Last, and not in a fork: only this process can talk to the other ranks.
        each = own.left / len(benches)
        ready = torch.tensor([int(bench.can_be_served(each)) for bench in benches])
        dist.all_reduce(ready, dist.ReduceOp.MIN)
        for i, bench in enumerate(benches):
            job = replace(bench.job, journal=_Labelled(journal, bench.job.settings))
            wind_up = time.monotonic() + own.left * 0.7 / (len(benches) - i)
            serve_epochs(replace(job, wind_up=wind_up), pace, epochs=2 * int(ready[i]))

    with forking.Keeper((work, ranks), held) as keeper:
        records = keeper.run(_start_ranks, until=until)
    found: dict[tuple[bool, int], Evidence] = {}
    for settings, own in (record for record in records if type(record) is tuple):
        place = settings.role == "validation", settings.rank
        found.setdefault(place, Evidence(settings)).add(own)
    main = found.setdefault((False, 0), Evidence(Settings(ranks=ranks)))
    main.add(record for record in records if type(record) is not tuple)
    main.add(how_it_ended(records, "the ranks"))
    misuses = [misuse for evidence in found.values() for misuse in evidence.all(Misuse)]
    if inside and misuses:
        raise ValueError(printable(misuses[0].message))
    return [found[place] for place in sorted(found)]


def _start_ranks(subject: tuple[Callable[..., None], int], journal: Journal) -> None:
    work, ranks = subject
    launch(partial(work, journal), ranks, journal)


class _Labelled(Journal):
    """Says of each record which loader and rank it is about."""

    def __init__(self, journal: Journal, settings: Settings) -> None:
        super().__init__(journal.path)
        self.settings = settings

    def write(self, record: Any) -> None:
        super().write((self.settings, [record]))
