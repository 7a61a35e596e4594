"""Turn ledgers into the records that the rules of ``diagnose`` read."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from loaderlab.diagnosis.evidence import Draw, Evidence, Read, Size
from loaderlab.diagnosis.looking.rows import SLOT, Pass, Row, whole_numbers
from loaderlab.diagnosis.topics.matching import kind_of, steady_fields
from loaderlab.diagnosis.topics.order import Order
from loaderlab.diagnosis.topics.ranks import OneDataset
from loaderlab.diagnosis.topics.streams import StreamEnded, WholeNumbers
from loaderlab.watching.recording import marks
from loaderlab.watching.recording.ledger import EpochRecord, Ledger, Marked
from loaderlab.watching.reporting.loaders import Loader

SURELY_IDLE = 4  # rounds of all workers, in none of which a worker gave a batch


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
    epochs = epochs or [epoch for epoch in ledger.epochs if epoch.head][:1]
    best = sorted(epochs, key=lambda epoch: not epoch.ended)[:2]
    return best if loader.role == "validation" else sorted(best, key=lambda epoch: epoch.number)


def evidence_of(loader: Loader) -> list[Evidence]:
    """About the samples and the draws, from each rank."""
    each = [_with(loader, ledger, _records(loader, ledger)) for ledger in loader.ledgers]
    if len(each) > 1 and _hold_one_dataset(loader, each):
        each[0].add([OneDataset()])
    return each


def _with(loader: Loader, ledger: Ledger, records: Any) -> Evidence:
    place = {"rank": ledger.process.rank, "ranks": len(loader.ledgers)}
    return Evidence(replace(ledger.about.settings, role=loader.role, **place), records)  # type: ignore[arg-type]


def _records(loader: Loader, ledger: Ledger) -> Iterator[Any]:
    yield from (Size(ledger.about.size), *ledger.about.records, *ledger.records)
    epochs = compared(loader, ledger)
    for number, epoch in enumerate(epochs):
        batches = tuple(tuple(map(_row, batch)) for batch in epoch.head)
        whole = epoch.ended and epoch.in_head == epoch.samples and len(batches) == epoch.steps
        yield Pass("served", number, batches, whole, tuple(epoch.collated))
        yield from (replace(draw, epoch=number) for draw in epoch.draws)
        keys = tuple(row.key for batch in batches for row in batch if row.key is not None)
        if keys:
            yield Order(keys, tuple(map(len, batches)), whole, (), "")
        if ledger.about.settings.stream:
            for batch in batches:
                yield WholeNumbers(whole_numbers(batch[0]))
                prints = tuple(row.prints for row in batch)
                yield Read(number, batch[0].worker, tuple(range(len(batch))), (), False, prints)
            workers = range(max(1, ledger.about.settings.workers) * whole)
            yield from (StreamEnded(number, worker) for worker in workers)
    for number, epoch in [pair for pair in enumerate(epochs) if pair[1].share][:1]:
        assert epoch.share
        share, head = epoch.share.samples(), [sample for batch in epoch.head for sample in batch]
        yield Pass("spread", number, (tuple(map(_row, share)),), False)
        rows = [_row(sample) for sample in {id(s): s for s in (*share, *head)}.values()]
        # In full batches, since the rules allow ranks to be padded by that much.
        [(size, _)] = Counter(map(len, epoch.head)).most_common(1)
        starts = range(0, len(rows) - size + 1, size)
        yield Pass("listed", number, tuple(tuple(rows[i : i + size]) for i in starts), False)


def _row(sample: Marked) -> Row:
    key, layout, prints, worker = sample
    fields = [(name, kind, mark) for (name, kind), mark in zip(layout, prints, strict=True)]
    bulk = {name: kind == marks.RICH for name, kind, _ in fields if kind >= marks.POOR}
    classes = {
        name: marks.gather(mark) if kind < marks.WORD else f"{mark:x}"
        for name, kind, mark in fields
        if kind <= marks.WORD and not kind_of(name)
    }
    lengths = tuple(name for name, kind, _ in fields if kind == marks.LENGTH)
    return Row(key, {name: mark for name, _, mark in fields}, bulk, classes, worker, lengths)


def steps_of(loader: Loader) -> list[Evidence]:
    """How many batches each rank took in each epoch."""
    counted = (
        [Pass("served", e.number, ((),) * e.steps, e.ended) for e in real_epochs(ledger)]
        for ledger in loader.ledgers
    )
    return [_with(loader, *pair) for pair in zip(loader.ledgers, counted, strict=True)]


def workers_of(loader: Loader, ledger: Ledger) -> Evidence:
    """Which workers of a stream gave a batch, in an epoch that was long enough to tell."""
    workers = ledger.about.settings.workers * ledger.about.settings.stream
    telling = [e for e in ledger.epochs if e.ended or e.steps > SURELY_IDLE * workers]
    records: list[Any] = [StreamEnded(0, worker) for worker in range(workers) if telling]
    records += [Read(0, w, (0,), (), False, ()) for epoch in telling[:1] for w in epoch.workers]
    return _with(loader, ledger, records)


def contents_of(loader: Loader, ledger: Ledger) -> Evidence:
    checked: Any = range(ledger.served_until_full)
    return _with(loader, ledger, [*ledger.contents, Read(0, 0, checked, (), False, ())])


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
