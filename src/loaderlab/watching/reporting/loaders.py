"""Read the ledgers, and join those that are one loader on several ranks."""

import os
import pickle
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from loaderlab.draw import count
from loaderlab.text import printable
from loaderlab.tracing.summary import short
from loaderlab.watching.following.ledger import Ledger, Process

LAST_WORDS = 3  # seconds for which a rank may outlive the command, and still be waited for


@dataclass(eq=False)
class Loader:
    number: int  # from 1
    job: int
    ledgers: list[Ledger]  # by rank
    role: Literal["training", "validation", "unknown"] = "unknown"

    @property
    def name(self) -> str:
        return f"loader {self.number}"

    @property
    def samples(self) -> int:
        """Of its longest epoch, on the first rank."""
        return max(epoch.samples for epoch in self.ledgers[0].epochs)

    @property
    def optimizers(self) -> set[int]:
        return set().union(*(epoch.optimizers for epoch in self.ledgers[0].epochs))

    @property
    def origin(self) -> tuple[object, ...]:
        return self.ledgers[0].about.dataset, self.ledgers[0].about.line, self.samples

    def is_a_fold_beside(self, other: "Loader") -> bool:
        """One line has built both, and they train different optimizers."""
        alike = (self.role, self.job, self.origin[:2]) == ("training", other.job, other.origin[:2])
        return alike and not self.optimizers & other.optimizers

    @property
    def title(self) -> str:
        about = self.ledgers[0].about
        role = "role unknown" if self.role == "unknown" else self.role
        line = f", at {short(about.line)}" if about.line else ""
        size = "" if about.size is None else f", {count(about.size, 'sample')}"
        return f"Loader {self.number} ({role}): {printable(about.dataset)}{size}{line}"


def read_ledgers(folder: Path) -> tuple[list[Ledger], list[str]]:
    """The ledgers, oldest first, and why others could not be read."""
    until, problems = time.monotonic() + LAST_WORDS, []
    while True:
        ledgers: list[Ledger] = []
        for path in folder.glob("*.ledger"):
            try:
                ledgers.append(pickle.loads(path.read_bytes()))
            except Exception as error:
                problems = [f"A record is of another version of loaderlab or torch: {error!r}."]
        failed = {path.stem for path in folder.glob("*.failed")}
        processes = (one.process for one in ledgers if not one.process.finished)
        unfinished = {one.pid for one in processes if one.name not in failed} - {os.getpid()}
        if time.monotonic() > until or not any(map(_is_running, unfinished)):
            return sorted(ledgers, key=lambda one: (one.process.began, one.number)), problems
        time.sleep(0.1)


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def join(ledgers: list[Ledger]) -> list[Loader]:
    """One rank may have loaders that the others lack, so their numbers need not agree."""
    jobs = _jobs([ledger.process for ledger in ledgers])
    groups: defaultdict[object, list[Ledger]] = defaultdict(list)
    alike: Counter[object] = Counter()
    for ledger in ledgers:
        if ledger.was_asked or not any(one.was_asked for one in ledgers):
            about, may_train = ledger.about, ledger.trains or not ledger.process.updated
            kind = about.dataset, about.line, about.settings.batch_size, may_train
            alike[ledger.process.name, kind] += 1
            groups[jobs[ledger.process.name], kind, alike[ledger.process.name, kind]].append(ledger)
    loaders = [
        Loader(number, jobs[group[0].process.name], sorted(group, key=lambda x: x.process.rank))
        for number, group in enumerate(groups.values(), start=1)
    ]
    for loader in loaders:
        if any(ledger.trains for ledger in loader.ledgers):
            loader.role = "training"
    for loader in loaders:
        # One that ran only before the first step may have computed the mean of the training data.
        if loader.role == "unknown" and trained_before(loader, loaders):
            loader.role = "validation"
    return loaders


def trained_before(loader: Loader, loaders: list[Loader]) -> list[Loader]:
    """The loaders that had just trained when ``loader`` ran. So folds are not mixed up."""
    judged = {ledger.process.name: ledger.judged for ledger in loader.ledgers}
    return [
        other
        for other in loaders
        if other.role == "training"
        and any(one.number in judged.get(one.process.name, ()) for one in other.ledgers)
    ]


def _jobs(processes: list[Process]) -> dict[str, int]:
    """A number for each process, equal for the ranks of one job. A command may run several."""
    earlier: Counter[object] = Counter()
    numbers: dict[object, int] = {}
    jobs = {}
    for process in {process.name: process for process in processes}.values():
        kind = process.job, process.ranks
        earlier[kind, process.rank] += 1
        jobs[process.name] = numbers.setdefault((kind, earlier[kind, process.rank]), len(numbers))
    return jobs
