"""Decide which experiments a loader needs, and share the time out among them."""

import pickle
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from loaderlab.diagnosis.bench import Bench, Clock, Step
from loaderlab.diagnosis.experiments import alone, epochs, survey
from loaderlab.diagnosis.experiments.classes import read_classes
from loaderlab.diagnosis.experiments.relisting import serve_with_listings
from loaderlab.diagnosis.experiments.resuming import run_and_save
from loaderlab.diagnosis.experiments.serving import serve_epochs
from loaderlab.diagnosis.job import Job, SomeKeys
from loaderlab.findings.listings import LISTINGS, Listed, listing_matters
from loaderlab.findings.resume import Stopped, where_to_stop
from loaderlab.findings.shuffling import Labelled
from loaderlab.findings.state import Reread
from loaderlab.findings.streams import WholeStream
from loaderlab.findings.weights import Weights
from loaderlab.recording.evidence import Evidence, Operation, Read
from loaderlab.recording.sampling import SamplerFacts
from loaderlab.sandbox import forking
from loaderlab.sandbox.records import Died, Stalled

_LISTINGS = "the order of directory listings"


def gather(jobs: list[Job], seconds: float) -> list[Evidence]:
    """The evidence on the training loader, and on the validation loader if there is one."""
    clock = Clock.of(seconds)
    with ExitStack() as stack:
        benches = [stack.enter_context(Bench.opened(job, clock)) for job in jobs]
        training, *others = benches
        training.probe(survey.survey, "the sampler, and pickling", 0.3)
        training.surveyed = True
        if training.job.factory and forking.can_fork():
            training.probe(serve_with_listings, _LISTINGS, 0.2)
        saves = bool(training.evidence.offered("state"))
        steps: list[Step] = [(6, partial(look_inside, training))]
        steps += [(2, partial(look_inside, bench)) for bench in others]
        steps += [
            (3 if others or bench.job.settings.wrapped else 1, partial(_serve, bench))
            for bench in benches
        ]
        steps += [(5, partial(try_resuming, training))] * saves
        steps += [(3 if training.evidence.all(Listed) else 0.5, partial(_relist, training))]
        clock.share_out(steps)
        return [bench.evidence for bench in benches]


def look_inside(bench: Bench, briefly: bool = False) -> None:
    """The experiments on the DataLoader itself: its sampler, its reads, its dataset."""
    evidence, settings = bench.evidence, bench.job.settings
    if not bench.surveyed:
        bench.probe(survey.survey, "the sampler, and pickling", 0.4)
    if not settings.loaders:
        return
    if keys := evidence.first(SomeKeys):
        with suppress(Exception):
            bench.job = replace(bench.job, keys=pickle.loads(keys.pickled))
    if not briefly and any(w.direct and w.count == evidence.size for w in evidence.all(Weights)):
        bench.probe(read_classes, "the sampler's weights against the classes", 0.3)
    if settings.stream and evidence.workers_run and not briefly:
        bench.probe(alone.read_whole_stream, "the stream in a single process", 0.3)
        whole = evidence.first(WholeStream)
        bench.job = replace(bench.job, long_stream=whole is not None and not whole.complete)
    for _ in range(2):
        end = (bench.probe(epochs.run_epochs, "two epochs", 1.0, work=0.6) or [None])[-1]
        if not isinstance(end, Died | Stalled) or settings.stream:
            break
        bench.job = replace(bench.job, skip=bench.job.skip.union(end.doing.keys))  # go round it
        if end.doing.stage != "sample":
            break
    if not briefly and (not evidence.all(Stalled) or any(r.keys for r in evidence.all(Read))):
        what = "what reading does to the dataset"
        bench.probe(alone.reread, what, 0.7)
        reread = evidence.first(Reread)
        if reread and reread.first != reread.again:
            # A control: clocks and the like differ between two fresh copies as well.
            bench.probe(alone.reread, what, 1.0, keep=(Reread,))


def _serve(bench: Bench) -> None:
    evidence, settings = bench.evidence, bench.job.settings
    facts = evidence.first(SamplerFacts)
    shuffled = facts is not None and bool(facts.shuffler) and not facts.custom
    compared = settings.role != "unknown"
    twice = compared or settings.wrapped or (settings.stream and evidence.offered("epoch"))
    if twice or (not shuffled and evidence.first(Labelled) is not None):
        what = "the order and the mix of the batches"
        count = (2 if twice else 1) * bench.is_ready(what)  # one shows the mix of the classes
        if count or compared:
            bench.probe(partial(serve_epochs, epochs=count), what, 1.0)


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
    evidence = bench.evidence
    lists = evidence.all(Listed) or Operation("listing") in evidence.all(Operation)
    if lists and forking.can_fork() and bench.is_ready(_LISTINGS):
        for i, name in enumerate(LISTINGS):
            bench.probe(partial(serve_with_listings, name=name), _LISTINGS, 1 / (len(LISTINGS) - i))
            if name == "shuffled" and not listing_matters(evidence):
                break
