"""Turn ledgers into the records that the rules read."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from statistics import mode
from typing import Any

from loaderlab.findings.matching import steady_fields
from loaderlab.findings.ranks import Team
from loaderlab.findings.values import Searched
from loaderlab.recording.evidence import Evidence, Size
from loaderlab.recording.passes import Pass
from loaderlab.recording.rows import SLOT, Table, kind_of
from loaderlab.watching.following.ledger import SHARE, EpochRecord, Ledger
from loaderlab.watching.reporting.loaders import Loader

MANY_SKIPPED = 0.25  # of the batches. With two ranks that take turns, it would be half.


def real_epochs(ledger: Ledger) -> list[EpochRecord]:
    """Without a peek at one batch. For training, without passes that trained nothing."""
    if ledger.trains:
        trained = [e for e in ledger.epochs if e.optimizers or (e.ended and not e.steps)]
        # A hang before the first step of an epoch leaves it without any.
        return trained + [e for e in ledger.epochs[-1:] if e not in trained and not e.steps]
    return [epoch for epoch in ledger.epochs if epoch.steps > 1 or epoch.ended]


def compared(loader: Loader, ledger: Ledger, skipped: int = 0) -> list[EpochRecord]:
    """Up to two examined epochs. In training, the first may be ``skipped``."""
    epochs = [epoch for epoch in real_epochs(ledger) if epoch.examined]
    if ledger.trains:
        epochs = [epoch for epoch in epochs if epoch.steps > 1 or epoch.ended] or epochs[:1]
        # With a new optimizer, a new run begins, which may repeat the last one.
        runs = [epoch.optimizers for epoch in epochs if epoch.optimizers]
        first = max(runs, key=lambda run: sum(bool(run & one) for one in runs) > 1, default=set())
        epochs = [e for e in epochs if e.optimizers & first or (e.ended and not e.steps)]
        # So may an epoch that was broken off and begun again, as after a trial or for a resume.
        longest = max((epoch.steps for epoch in epochs), default=0)
        whole = [e for e in epochs if e.ended or e.steps == longest or e is epochs[-1]]
        return whole[skipped : skipped + 2]
    epochs = epochs or [epoch for epoch in ledger.epochs if epoch.kept][:1]
    best = sorted(epochs, key=lambda epoch: not epoch.ended)[:2]
    return best if loader.role == "validation" else sorted(best, key=lambda epoch: epoch.epoch)


def evidence_of(loader: Loader, skipped: int = 0, ended_well: bool = False) -> list[Evidence]:
    """From each rank."""
    each = []
    for ledger in loader.ledgers:
        settings = replace(
            ledger.about.settings,
            role=loader.role,
            rank=ledger.process.rank,
            ranks=len(loader.ledgers),
        )
        each.append(Evidence(settings, _records(loader, ledger, skipped)))
    if len(each) > 1:
        each[0].add([_team(loader, each, ended_well)])
    return each


def _team(loader: Loader, each: list[Evidence], ended_well: bool) -> Team:
    first, processes = loader.ledgers[0], [one.process for one in loader.ledgers]
    updates = {sum(epoch.updates for epoch in one.epochs) for one in loader.ledgers}
    replicas = loader.role == "training" and any(one.replicates for one in processes)
    skipping = (e.skipped > MANY_SKIPPED * e.steps for e in compared(loader, first))
    return Team(
        one_dataset=_hold_one_dataset(loader, each),
        replicas=replicas,
        apart=not replicas and max(one.collectives for one in processes) < max(updates) / 2,
        joined=any(one.joins for one in processes),
        in_step=ended_well and len(updates) == 1 and all(updates),
        passes_over=first.trains and all(skipping),
    )


def _records(loader: Loader, ledger: Ledger, skipped: int) -> Iterator[Any]:
    yield from (Size(ledger.about.size), Searched(ledger.searched), *ledger.about.records)
    yield from chain(*ledger.records.values(), ledger.growth.values(), real_epochs(ledger))
    yield from ledger.process.stepped_on.values()
    epochs = compared(loader, ledger, skipped)
    yield from (replace(epoch, name="served", epoch=i) for i, epoch in enumerate(epochs))
    for number, epoch in [pair for pair in enumerate(epochs) if pair[1].rest.keys][:1]:
        both, head = Table(), range(len(epoch.table.keys))
        both.extend(epoch.table)
        both.extend(epoch.rest)
        chosen = both.share(SHARE)
        yield Pass.of("spread", number, both.take(chosen), [len(chosen)], False)
        # In full batches, since the rules allow ranks to be padded by that much.
        chosen, size = list(dict.fromkeys([*chosen, *head])), mode(s.size for s in epoch.kept) or 1
        sizes = [size] * (len(chosen) // size)
        yield Pass.of("listed", number, both.take(chosen[: sum(sizes)]), sizes, False)


def _hold_one_dataset(loader: Loader, each: list[Evidence]) -> bool:
    """The datasets look alike, and no sample that two ranks read under one key says otherwise."""
    if len({(ledger.about.likeness, ledger.about.size) for ledger in loader.ledgers}) > 1:
        return False
    first, *others = (
        {row.key: row for one in evidence.all(Pass) for row in one.rows} for evidence in each
    )
    steady = set.intersection(*map(steady_fields, each)) - {SLOT}
    if any(evidence.draws and len(evidence.passes()) < 2 for evidence in each):
        labels = next((row.classes for row in first.values()), {})
        steady = {field for field in steady if kind_of(field) or field in labels}
    return None not in first and all(
        first[key].prints.get(field) == rows[key].prints.get(field)
        for rows in others
        for key in first.keys() & rows.keys()
        for field in steady
    )
