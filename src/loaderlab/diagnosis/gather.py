"""Decide which experiments a loader needs, and share the time out among them."""

import pickle
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from loaderlab.diagnosis.bench import Bench, Clock, Step
from loaderlab.diagnosis.experiments import alone, epochs, survey
from loaderlab.diagnosis.experiments.relisting import serve_with_listings
from loaderlab.diagnosis.experiments.resuming import run_and_save
from loaderlab.diagnosis.experiments.serving import serve_epochs
from loaderlab.diagnosis.job import Job, SomeKeys
from loaderlab.findings.listings import LISTING_CHECK, LISTINGS, Listed, listing_matters
from loaderlab.findings.resume import Stopped, where_to_stop
from loaderlab.findings.state import Reread
from loaderlab.findings.weights import Weights
from loaderlab.recording.evidence import Evidence, Operation, Read
from loaderlab.recording.passes import Pass
from loaderlab.sandbox import forking
from loaderlab.sandbox.records import Died, Refused, Stalled, Unchecked


def gather(jobs: list[Job], seconds: float) -> list[Evidence]:
    """The evidence on the training loader, and on the validation loader if there is one."""
    clock = Clock.of(seconds)
    with ExitStack() as stack:
        benches = [stack.enter_context(Bench.opened(job, clock)) for job in jobs]
        training, *others = benches
        for bench in benches:
            bench.probe(survey.survey, "the sampler, and pickling", 0.3)
        if training.job.factory and forking.can_fork():  # in a fork, the factory may hang
            training.probe(serve_with_listings, LISTING_CHECK, 0.2, waits=False)
        saves = bool(training.evidence.offered("state"))
        steps: list[Step] = [(6, partial(look_inside, training))]
        steps += [(3, partial(look_inside, bench)) for bench in others]
        steps += [(3, partial(_serve, bench)) for bench in benches if _is_served_apart(bench)]
        steps += [(5, partial(try_resuming, training))] * saves
        steps += [(3 if training.evidence.all(Listed) else 0.5, partial(_relist, training))]
        clock.share_out(steps)
        return [bench.evidence for bench in benches]


def look_inside(bench: Bench, briefly: bool = False) -> None:
    """The experiments on the DataLoader itself: its reads and its dataset. They need the survey."""
    evidence, settings = bench.evidence, bench.job.settings
    if not settings.loaders:
        return
    if keys := evidence.first(SomeKeys):
        with suppress(Exception):
            bench.job = replace(bench.job, keys=pickle.loads(keys.pickled))
    for weights in [] if briefly else evidence.all(Weights)[:1]:
        if weights.direct and weights.count == evidence.size:
            probe = partial(epochs.read_classes, keys=list(weights.some))
            bench.probe(probe, "the sampler's weights against the classes", 0.3)
    writes = False
    if settings.stream and evidence.workers_run and not briefly:
        probe = partial(epochs.in_one_process, may_write=False)
        records = bench.probe(probe, epochs.ONE_PROCESS, 0.3, keep=(Pass, Died, Stalled))
        writes = any(isinstance(record, Refused) for record in records)
        long_stream = any(one.samples and not one.ended for one in evidence.passes("alone")[:1])
        bench.job = replace(bench.job, long_stream=long_stream)
    probe = partial(epochs.two_epochs, name="read" if _is_served_apart(bench) else "served")
    for _ in range(2):
        end = (bench.probe(probe, "two epochs", 1.0) or [None])[-1]
        if not isinstance(end, Died | Stalled) or settings.stream:
            break
        bench.job = replace(bench.job, skip=bench.job.skip.union(end.doing.keys))  # go round it
        if end.doing.stage != "sample":
            break
    if writes:  # only now, when the user's own workers have filled its cache
        bench.probe(partial(epochs.in_one_process, may_write=True), epochs.ONE_PROCESS, 0.6)
    if not briefly and (not evidence.all(Stalled) or any(r.keys for r in evidence.all(Read))):
        what = "what reading does to the dataset"
        bench.probe(alone.reread, what, 0.7)
        reread = evidence.first(Reread)
        if reread and reread.first != reread.again:
            # A control: clocks and the like differ between two fresh copies as well.
            bench.probe(alone.reread, what, 1.0, keep=(Reread,))


def _is_served_apart(bench: Bench) -> bool:
    """Whether the loop may get other batches than those that we read from the DataLoader."""
    settings = bench.job.settings
    unset = settings.stream and bench.evidence.offered("epoch") and not settings.has_before_epoch
    return bool(settings.wrapped or settings.ranks > 1 or unset)


def _serve(bench: Bench) -> None:
    if bench.is_ready(what := "the order and the mix of the batches"):
        read = [one.samples + 1 for one in bench.evidence.passes("read")[:1]]
        searched = sum(read) * bench.job.settings.wrapped
        bench.probe(partial(serve_epochs, searched=searched), what, 1.0)


def try_resuming(bench: Bench) -> None:
    evidence, what = bench.evidence, "a resume"
    if not evidence.offered("state") or not bench.is_ready(what):
        return
    bench.probe(run_and_save, what, 0.3)
    for epoch in range(2):
        name = "unbroken"
        for times in range(2):
            if (saved := where_to_stop(evidence, name, epoch)) is None:
                break
            evidence.add([Stopped(saved)])
            bench.probe(partial(run_and_save, start=saved), what, 1 / (4 - 2 * epoch - times))
            name = saved.resumed


def _relist(bench: Bench) -> None:
    evidence, what = bench.evidence, LISTING_CHECK

    def has_failed() -> bool:
        return any(isinstance(one, Unchecked) and one.what == what for one in evidence.everything)

    lists = evidence.all(Listed) or Operation("listing") in evidence.all(Operation)
    if lists and not has_failed() and forking.can_fork() and bench.is_ready(what):
        for i, name in enumerate(LISTINGS):
            bench.probe(partial(serve_with_listings, name=name), what, 1 / (len(LISTINGS) - i))
            if has_failed() or (name == "shuffled" and not listing_matters(evidence)):
                break
