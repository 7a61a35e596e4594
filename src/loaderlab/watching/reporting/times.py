"""One loader's times on all its ranks: their advice, and their pictures."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from loaderlab import draw, resources
from loaderlab.findings.finding import listed
from loaderlab.text import printable
from loaderlab.tracing import pictures
from loaderlab.tracing.advice import Tip, advise
from loaderlab.tracing.log import Totals
from loaderlab.tracing.summary import STEPS, Summary, hot_spots, short, summarise
from loaderlab.watching.following.ledger import Ledger
from loaderlab.watching.reporting import pace
from loaderlab.watching.reporting.loaders import Loader
from loaderlab.watching.reporting.opening import Loop, waited

READ_AHEAD = "To measure the loop's wait, put `loaderlab.trace` round the wrapper that reads ahead."


def _own_totals(ledger: Ledger) -> Totals:
    """In a ``zip``, each loader's step holds the waits for the others."""
    totals = ledger.log.totals
    step, longest = (max(0, one - ledger.others) for one in (totals.step, totals.longest_step))
    return replace(totals, step=step, longest_step=longest)


def tips_of(loader: Loader, ledger: Ledger) -> list[Tip]:
    """A job has one verdict. A rank that waits for another has nothing to change."""
    totals, slowest = _own_totals(ledger), pace.slowest(loader.ledgers)
    if ledger.is_read_ahead:
        return [Tip(READ_AHEAD)]
    if slowest and slowest[0] != ledger.process.rank:
        return [Tip(slowest[1])]
    cores = resources.cores() / len(loader.ledgers)
    tips = advise(totals, hot_spots(totals), cores)
    if slowest and not tips[0].lost:
        return [Tip(f"Find out what makes rank {slowest[0]} slower.", lost=totals.step)]
    return tips


def summary_of(loader: Loader, ledger: Ledger) -> Summary:
    return summarise(ledger.log.totals, tips_of(loader, ledger), loader.role)


def _slowest(loader: Loader) -> tuple[Ledger, str]:
    """Its slowest rank, and a sentence if that one stands out."""
    rank, sentence = pace.slowest(loader.ledgers) or (None, "")
    ledger = max(loader.ledgers, key=lambda one: (one.process.rank == rank, one.log.totals.lost))
    return ledger, sentence


def groups_of(loaders: list[Loader]) -> list[list[Loader]]:
    """Those that one line of the program built, as for folds, are judged together."""
    groups = defaultdict(list)
    for loader in loaders:
        groups[loader.role, loader.ledgers[0].about.line].append(loader)
    return list(groups.values())


def loop_of(group: list[Loader]) -> Loop:
    found = []
    for loader in group:
        ledger, sentence = _slowest(loader)
        found.append((next(iter(tips_of(loader, ledger)), Tip("")), ledger, sentence))
    found.sort(key=lambda entry: -entry[0].lost)
    tip, ledger, sentence = found[0]
    tip = tip._replace(lost=sum(tip.lost for tip, *_ in found))
    name = "loader" + "s" * bool(group[1:]) + " " + listed([one.number for one in group])
    each = [_own_totals(ledger) for _, ledger, _ in found]
    return Loop(name, group[0].role, each, tip, sentence, ledger.is_read_ahead)


def run_seconds(loaders: list[Loader]) -> float:
    """From the first epoch that was more than a peek to the last step, without our own work."""
    jobs = defaultdict(list)
    for loader in loaders:
        jobs[loader.job].append(_slowest(loader)[0])
    seconds = 0.0
    for ledgers in jobs.values():
        ends = [max(one.answered, one.process.updated) for one in ledgers]
        starts = [e.began for one in ledgers for e in one.epochs if e.steps > 1 or e.ended]
        own = [one for one in ledgers if not one.is_read_ahead]
        span = max(ends) - min(starts + ends) - sum(one.ours for one in own)
        waits = sum(one.log.totals.startup + one.log.totals.wait for one in own)
        seconds += max(span, waits, *(one.log.totals.whole for one in ledgers))
    return seconds


def overview(group: list[Loader], loop: Loop, run: float) -> str:
    line = group[0].ledgers[0].about.line
    name = f"{loop.loader.capitalize()} ({'role unknown' if loop.role == 'unknown' else loop.role})"
    where = f" at {short(line)}" if line else ""
    datasets = listed([*dict.fromkeys(one.ledgers[0].about.dataset for one in group)], 2)
    batches = draw.count(sum(totals.batches for totals in loop.each), "batch", "batches")
    batches += f" on one of {len(group[0].ledgers)} ranks" * bool(group[0].ledgers[1:])
    wait = "Another thread reads it" if loop.unseen else f"The loop waited {waited(loop, run)}"
    return f"{name}{where}: {printable(datasets)}, {batches}. {wait}."


def details(loader: Loader, timelines: bool) -> Iterator[draw.Piece]:
    """With several ranks: a table of all, and the summary of the slowest."""
    (slowest, sentence), step = _slowest(loader), pictures.STEP._replace(name=STEPS[loader.role][0])
    yield draw.bold(loader.title)
    if loader.ledgers[1:]:
        sentence = sentence or "No rank stands out as slow."
        yield draw.picture("The ranks", pace.table(loader.ledgers), sentence)
    for ledger in loader.ledgers if timelines else [slowest]:
        totals, records = ledger.log.totals, list(ledger.log.records)
        if ledger.process.ranks > 1:
            yield draw.bold(f"On rank {ledger.process.rank}")
        yield summary_of(loader, ledger) if totals.batches else draw.muted("No batch was seen.")
        if timelines and records:
            yield pictures.timeline(records, totals.workers, totals.batches, zoom=False, step=step)
