"""Turn ledgers into the records that the rules read."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from loaderlab.findings.matching import steady_fields
from loaderlab.findings.ranks import Joined, OneDataset, PassedOver
from loaderlab.findings.streams import StreamEnded
from loaderlab.findings.values import Searched
from loaderlab.recording.evidence import Draw, Evidence, Read, Size, Steps
from loaderlab.recording.rows import SLOT, Pass, Row, Table, kind_of
from loaderlab.recording.sampling import Order
from loaderlab.watching.following.ledger import SHARE, EpochRecord, Ledger
from loaderlab.watching.reporting.loaders import Loader

MANY_SKIPPED = 0.25  # of the batches. With two ranks that take turns, it would be half.


def real_epochs(ledger: Ledger) -> list[EpochRecord]:
    """Without a peek at one batch. For training, without passes that trained nothing."""
    if ledger.trains:
        trained = [epoch for epoch in ledger.epochs if epoch.optimizers]
        # A hang before the first step of an epoch leaves it without any.
        return trained + [e for e in ledger.epochs[-1:] if e not in trained and not e.steps]
    return [epoch for epoch in ledger.epochs if epoch.steps > 1 or epoch.ended]


def compared(loader: Loader, ledger: Ledger) -> list[EpochRecord]:
    """Up to two examined epochs."""
    epochs = [epoch for epoch in real_epochs(ledger) if epoch.examined]
    if ledger.trains:  # with a new optimizer, a new run begins, which may repeat the last one
        return [epoch for epoch in epochs if epoch.optimizers & epochs[0].optimizers][:2]
    epochs = epochs or [epoch for epoch in ledger.epochs if epoch.batches][:1]
    best = sorted(epochs, key=lambda epoch: not epoch.ended)[:2]
    return best if loader.role == "validation" else sorted(best, key=lambda epoch: epoch.number)


def evidence_of(loader: Loader) -> list[Evidence]:
    """From each rank."""
    each = []
    for ledger in loader.ledgers:
        settings = replace(
            ledger.about.settings,
            role=loader.role,
            rank=ledger.process.rank,
            ranks=len(loader.ledgers),
        )
        each.append(Evidence(settings, _records(loader, ledger)))
    if len(each) > 1 and _hold_one_dataset(loader, each):
        each[0].add([OneDataset()])
    return each


def _records(loader: Loader, ledger: Ledger) -> Iterator[Any]:
    yield from (Size(ledger.about.size), *ledger.about.records, *ledger.records)
    yield from (Searched(ledger.served_until_full), *ledger.contents, *ledger.growth.values())
    for epoch in real_epochs(ledger):
        yield Steps(epoch.number, epoch.steps, epoch.samples, epoch.ended, frozenset(epoch.workers))
    epochs = compared(loader, ledger)
    if ledger.process.joins:
        yield Joined()
    if ledger.trains and all(epoch.skipped > MANY_SKIPPED * epoch.steps for epoch in epochs):
        yield PassedOver()
    for number, epoch in enumerate(epochs):
        yield from _of_an_epoch(ledger, epoch, number)
    for number, epoch in [pair for pair in enumerate(epochs) if pair[1].rest.keys][:1]:
        both, head = Table(), range(len(epoch.head.keys))
        both.extend(epoch.head)
        both.extend(epoch.rest)
        rows, chosen = both.rows(), both.share(SHARE)
        yield Pass("spread", number, (tuple(rows[i] for i in chosen),), False)
        rows = tuple(rows[i] for i in dict.fromkeys([*chosen, *head]))
        # In full batches, since the rules allow ranks to be padded by that much.
        [(size, _)] = Counter(size for size, _ in epoch.batches).most_common(1)
        starts = range(0, len(rows) - size + 1, size)
        yield Pass("listed", number, tuple(rows[i : i + size] for i in starts), False)


def _of_an_epoch(ledger: Ledger, epoch: EpochRecord, number: int) -> Iterator[Any]:
    rows = iter(epoch.head.rows())
    batches = tuple(
        tuple(next(rows)._replace(worker=worker) for _ in range(size))
        for size, worker in epoch.batches
    )
    whole = epoch.ended and len(epoch.head.keys) == epoch.samples and len(batches) == epoch.steps
    yield Pass("served", number, batches, whole, tuple(epoch.collated))
    yield from (replace(draw, epoch=number) for draw in epoch.draws)
    if keys := tuple(key for key in epoch.head.keys if key is not None):
        yield Order(keys, tuple(map(len, batches)), whole, (), "")
    if ledger.about.settings.stream:
        for batch in batches:
            prints = tuple(row.prints for row in batch)
            yield Read(number, batch[0].worker, tuple(range(len(batch))), (), False, prints)
        workers = range(max(1, ledger.about.settings.workers) * whole)
        yield from (StreamEnded(number, worker) for worker in workers)


def without_augmented(sides: list[list[Evidence]]) -> list[list[Evidence]]:
    """One epoch cannot show which fields are augmented, and those would hide what is equal.

    So where something is drawn, leave out the arrays in which the sides have nothing in common.
    """
    if not any(e.all(Draw) and len(e.passes()) < 2 for side in sides for e in side):
        return sides
    values = [
        {pair for e in side for one in e.all(Pass) for r in one.rows for pair in r.prints.items()}
        for side in sides
    ]
    common = {name for name, _ in values[0] & set().union(*values[1:])}

    def trimmed(row: Row) -> Row:
        kept = {
            n: v for n, v in row.prints.items() if n in common or kind_of(n) or n not in row.bulk
        }
        return row._replace(prints=kept)

    def copy(evidence: Evidence) -> Evidence:
        records = (
            replace(one, batches=tuple(tuple(map(trimmed, batch)) for batch in one.batches))
            if isinstance(one, Pass)
            else one
            for one in evidence.everything
        )
        return Evidence(evidence.settings, records)

    return [[copy(evidence) for evidence in side] for side in sides]


def _hold_one_dataset(loader: Loader, each: list[Evidence]) -> bool:
    """The datasets look alike, and no sample that two ranks read under one key says otherwise."""
    if len({(ledger.about.likeness, ledger.about.size) for ledger in loader.ledgers}) > 1:
        return False
    first, *others = (
        {row.key: row for one in evidence.all(Pass) for row in one.rows} for evidence in each
    )
    steady = set.intersection(*map(steady_fields, each)) - {SLOT}
    if any(evidence.all(Draw) and len(evidence.passes()) < 2 for evidence in each):
        labels = next((row.classes for row in first.values()), {})
        steady = {field for field in steady if kind_of(field) or field in labels}
    return None not in first and all(
        first[key].prints.get(field) == rows[key].prints.get(field)
        for rows in others
        for key in first.keys() & rows.keys()
        for field in steady
    )
