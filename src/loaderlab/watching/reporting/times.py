"""One loader's times on all its ranks: their advice, and their pictures."""

from collections.abc import Iterator

from loaderlab import draw, resources
from loaderlab.text import printable
from loaderlab.tracing import pictures
from loaderlab.tracing.advice import Tip, advise
from loaderlab.tracing.summary import STEPS, Summary, hot_spots, short, summarise
from loaderlab.watching.following.ledger import Ledger
from loaderlab.watching.reporting import pace
from loaderlab.watching.reporting.loaders import Loader
from loaderlab.watching.reporting.opening import Loop, waited


def tips_of(loader: Loader, ledger: Ledger) -> list[Tip]:
    """A job has one verdict. A rank that waits for another has nothing to change."""
    totals, slowest = ledger.log.totals, pace.slowest(loader.ledgers)
    if slowest and slowest[0] != ledger.process.rank:
        return [Tip(slowest[1])]
    cores = resources.cores() / len(loader.ledgers)
    tips = advise(totals, hot_spots(totals), cores)
    if slowest and not tips[0].lost:
        return [Tip(f"Find out what makes rank {slowest[0]} slower.", lost=totals.step)]
    return tips


def summary_of(loader: Loader, ledger: Ledger) -> Summary:
    return summarise(ledger.log.totals, tips_of(loader, ledger), loader.role)


def loop_of(loader: Loader) -> Loop:
    rank, sentence = pace.slowest(loader.ledgers) or (None, "")
    ledger = max(loader.ledgers, key=lambda one: (one.process.rank == rank, one.log.totals.lost))
    tip = next(iter(tips_of(loader, ledger)), Tip(""))
    return Loop(loader.name, loader.role, ledger.log.totals, tip, sentence)


def overview(loaders: list[Loader]) -> Iterator[str]:
    """A line for each loader. Those that one line of the program built, as for folds, share one."""
    groups: dict[tuple[str, str, tuple[str, int] | None], list[Loader]] = {}
    for loader in loaders:
        about = loader.ledgers[0].about
        groups.setdefault((loader.role, about.dataset, about.line), []).append(loader)
    for (role, dataset, line), group in groups.items():
        numbers = "s" * bool(group[1:]) + " " + ", ".join(str(one.number) for one in group)
        name = f"Loader{numbers} ({'role unknown' if role == 'unknown' else role})"
        loops = [loop_of(one).totals for one in group]
        batches = draw.count(sum(totals.batches for totals in loops), "batch", "batches")
        ranks = len(group[0].ledgers)
        batches += f" on one of {ranks} ranks" * (ranks > 1)
        where = f" at {short(line)}" if line else ""
        yield f"{name}{where}: {printable(dataset)}, {batches}. The loop waited {waited(*loops)}."


def details(loader: Loader, timelines: bool) -> Iterator[draw.Piece]:
    """With several ranks: a table of all, and the summary of the slowest."""
    loop, step = loop_of(loader), pictures.STEP._replace(name=STEPS[loader.role][0])
    yield draw.bold(loader.title)
    if loader.ledgers[1:]:
        sentence = loop.slow_rank or "No rank stands out as slow."
        yield draw.picture("The ranks", pace.table(loader.ledgers), sentence)
    for ledger in (one for one in loader.ledgers if timelines or one.log.totals is loop.totals):
        totals, records = ledger.log.totals, list(ledger.log.records)
        if ledger.process.ranks > 1:
            yield draw.bold(f"On rank {ledger.process.rank}")
        yield summary_of(loader, ledger) if totals.batches else draw.muted("No batch was seen.")
        if timelines and records:
            yield pictures.timeline(records, totals.workers, totals.batches, zoom=False, step=step)
