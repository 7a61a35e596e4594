"""Checks on iterable datasets. Real data repeats, so a single process's stream is the yardstick."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import chain, combinations

from loaderlab.diagnosis.evidence import Draw, Evidence, Operation, Raised, Read
from loaderlab.diagnosis.findings import Finding, Level
from loaderlab.diagnosis.looking.values import Prints
from loaderlab.diagnosis.topics.files import shared_files
from loaderlab.draw import count

NUDGED_EPOCH = 2  # a stream's third epoch shows what its draws decide
FROZEN_EPOCH = 3  # in its fourth, every sample gets the same draws
NEW_SEED = (
    "# Seed the shuffle with a number that is new in each epoch, and equal in all workers:\n"
    "info = torch.utils.data.get_worker_info()\n"
    "seed = info.seed - info.id if info else int(torch.randint(2**31, ()))"
)
_SPLIT = (
    "# In __iter__, give each worker its own share of the records or the files:\n"
    "info = torch.utils.data.get_worker_info()\n"
    "if info is not None:\n"
    "    records = itertools.islice(records, info.id, None, info.num_workers)"
)


@dataclass(frozen=True)
class StreamEnded:
    epoch: int
    worker: int


@dataclass(frozen=True)
class WholeStream:
    """The stream as a single process sees it."""

    contents: tuple[Prints, ...]
    complete: bool


@dataclass(frozen=True)
class WholeNumbers:
    """The fields of a sample that hold one whole number, as a counter does."""

    fields: frozenset[str]


@dataclass(frozen=True)
class Swallowed:
    """In the first epoch, a read caught this error and only gave a warning."""

    error: str


def _shares(evidence: Evidence, epoch: int) -> list[list[Prints]]:
    shares: dict[int, list[Prints]] = defaultdict(list)
    for read in evidence.all(Read):
        if read.epoch == epoch:
            shares[read.worker] += read.contents
    return [shares[worker] for worker in sorted(shares)]


def _column(contents: list[Prints] | tuple[Prints, ...], field: str | None) -> list[Hashable]:
    """One field's fingerprints, or those of whole samples."""
    return [tuple(c.values()) if field is None else c.get(field) for c in contents]


def _total(evidence: Evidence, epoch: int) -> int | None:
    """The number of samples in an epoch, if every worker reached its end."""
    ended = {end.worker for end in evidence.all(StreamEnded) if end.epoch == epoch}
    if len(ended) < max(1, evidence.workers_run) or shared_files(evidence):
        return None
    return sum(map(len, _shares(evidence, epoch)))


def repeats(evidence: Evidence) -> bool:
    pairs = list(zip(_shares(evidence, 0), _shares(evidence, 1), strict=False))
    alike = all(one[: len(other)] == other[: len(one)] for one, other in pairs)
    return alike and sum(min(map(len, pair)) for pair in pairs) >= 6


def draws_only_reorder(evidence: Evidence) -> bool:
    """Whether the same samples came out when the generators were pushed off their course."""
    plain, nudged = (
        Counter(value for share in _shares(evidence, epoch) for value in _column(share, None))
        for epoch in (1, 2)
    )
    if _total(evidence, 1) is not None and _total(evidence, 2) is not None:
        return plain == nudged
    # Part of a long stream: a shuffle buffer holds some back, but most must be the same ones.
    return (
        len(nudged) >= 256
        and (plain & nudged).total() >= 0.5 * nudged.total()
        and all(
            sum(value in plain for value in _column(share[:16], None)) >= 12
            for share in _shares(evidence, 2)
        )
    )


def only_reordered(evidence: Evidence) -> bool:
    """Whether two real epochs served mostly the same samples, in different orders."""
    first, second = (
        Counter(value for share in _shares(evidence, epoch) for value in _column(share, None))
        for epoch in (0, 1)
    )
    return (first & second).total() > second.total() / 2 and not repeats(evidence)


def in_step(evidence: Evidence) -> Iterator[Finding]:
    """Augmentation hides copies, and a real loop's draws cannot be frozen. Labels still show."""
    shares = [share for share in _shares(evidence, 0) if len(share) >= 12]
    if len(shares) < 2 or any(duplicated(evidence)):
        return
    row = evidence.passes()[0].rows[0]
    names = [field for field, value in row.classes.items() if isinstance(value, str)]
    # A stream that knows its worker may number its own samples, or deal out the classes in turn.
    tailored = _tailored(evidence)
    for field in [*names, *row.bulk] if tailored else row.prints:
        pairs = list(zip(_column(shares[0], field), _column(shares[1], field), strict=False))
        varied = len(set(pairs)) > (len(pairs) / 2 if tailored else 1)
        if varied and all(one == other for one, other in pairs) and evidence.all(Draw):
            seen = f"Two workers served the same values of `sample{field}` in the same order. "
            seen += "Unless the stream makes up its samples, each worker serves all of them."
            yield Finding("stream-duplicated", "risk", "dataset.__iter__", seen, _SPLIT)
            return


def duplicated(evidence: Evidence) -> Iterator[Finding]:
    shares = [share for share in _shares(evidence, 0) if share]
    if len(shares) < 2 or shared_files(evidence):
        return
    alone, total = evidence.first(WholeStream), _total(evidence, 0)
    if alone and alone.complete and total is not None:
        seen = _overlap_in_whole(shares, alone, total, evidence)
    else:
        seen = _overlap_in_part(shares, alone, evidence)
    if seen := seen or _overlap_when_frozen(evidence, alone, total):
        fix = _SPLIT
        if evidence.settings.library == "webdataset":
            fix = "# Put this stage straight after the list of shards:\nwds.split_by_worker"
        sure = _copies_hold_data(evidence)
        seen += "" if sure else " Only whole numbers were equal. Does it draw its samples?"
        yield Finding(
            "stream-duplicated", "fault" if sure else "risk", "dataset.__iter__", seen, fix
        )
    elif found := _split_apart(evidence):
        yield found


def _copies_hold_data(evidence: Evidence) -> bool:
    """A stream of random samples may number them. Then workers agree on nothing but the counter."""
    numbers = {field for record in evidence.all(WholeNumbers) for field in record.fields}
    for epoch in (0, FROZEN_EPOCH):
        for one, other in combinations(filter(None, _shares(evidence, epoch)), 2):
            for field in one[0].keys() - numbers:
                common = set(_column(one, field)) & set(_column(other, field))
                if len(common) > min(len(one), len(other)) / 2:
                    return True
    wholes = (set(_column(share, None)) for share in _shares(evidence, 0))
    return not evidence.all(Draw) or any(a & b for a, b in combinations(wholes, 2))


def _split_apart(evidence: Evidence) -> Finding | None:
    """Workers that shuffle apart before they split serve some samples twice, and others never."""
    wholes = [whole.contents for whole in evidence.all(WholeStream) if whole.complete]
    if len(wholes) < 2 or not wholes[0] or not evidence.all(Draw):
        return None
    counts = {f: [Counter(_column(whole, f)) for whole in wholes] for f in wholes[0][0]}
    steady = {f: usual for f, (usual, *rest) in counts.items() if all(c == usual for c in rest)}
    for epoch in (epoch for epoch in (0, 1) if _total(evidence, epoch) is not None):
        lost = []
        for field, usual in steady.items():
            first, *others = (_column(share, field) for share in _shares(evidence, epoch))
            served = Counter(chain(first, *others))
            own_counter = all(one[: len(first)] == first[: len(one)] for one in others)
            if len(usual) > 1 and served.keys() <= usual.keys() and not own_counter:
                lost += [(len(usual), (usual - served).total(), (served - usual).total())]
        # The field with the most values tells the samples apart best.
        _, missing, extra = max(lost, key=lambda entry: (entry[0], -entry[1]), default=(0, 0, 0))
        if missing and extra:
            seen = f"In one epoch, the workers served {extra:,} samples again and {missing:,} not "
            seen += "at all. Does each worker shuffle in its own way before it takes its share?"
            return Finding("stream-duplicated", "risk", "dataset.__iter__", seen, NEW_SEED)
    return None


def _overlap_when_frozen(evidence: Evidence, alone: WholeStream | None, total: int | None) -> str:
    """Augmentation hides copies. With the same draws for every sample, they are equal again."""
    shares = [_column(share[2:], None) for share in _shares(evidence, FROZEN_EPOCH) if share[2:]]
    if len(shares) < 2 or not alone or any(len(set(s)) < 0.9 * len(s) for s in shares):
        return ""
    if any(_draws_its_samples(evidence, field, partly=True) for field in alone.contents[0]):
        return ""
    common, smaller = max(
        (len(set(a) & set(b)), min(len(a), len(b))) for a, b in combinations(shares, 2)
    )
    needed = 0.85 * smaller
    if alone.complete and total is not None:
        if total <= len(alone.contents):
            return ""
        if total < len(shares) * len(alone.contents):
            needed = min(needed, (total - len(alone.contents)) / len(shares) / 2)
    elif _tailored(evidence):
        return ""
    if common < max(4, needed):
        return ""
    return (
        "Two workers serve the same records, and only their augmentations differ: with equal "
        f"random draws, {common:,} samples were equal."
    )


def _draws_its_samples(evidence: Evidence, field: str | None, partly: bool = False) -> bool:
    """Whether a single process serves other samples in each epoch, so that repeats are chance.

    With ``partly``, some must recur as well, which they would not in an augmented field.
    """
    wholes = [whole for whole in evidence.all(WholeStream) if whole.complete and whole.contents]
    sets = [set(_column(whole.contents, field)) for whole in wholes]
    differ = [(a, b) for a, b in combinations(sets, 2) if a != b]
    return any(len(a & b) > 4 for a, b in differ) if partly else bool(differ)


def _overlap_in_whole(
    shares: list[list[Prints]], alone: WholeStream, total: int, evidence: Evidence
) -> str:
    size, random = len(alone.contents), bool(evidence.all(Draw))
    seen = f"{len(shares)} workers served {total:,} samples, and one process serves {size:,}."
    if total > size == evidence.size and total > size + len(shares):
        return seen + " That is also the dataset's `len`."
    shares, whole = _without_worker_tags(shares, list(alone.contents))
    # Augmentation makes copies differ, but then an id or a label gives them away.
    by_field = total > size and (random or not _tailored(evidence))
    for field in (None, *shares[0][0]) if by_field else (None,):
        columns, reference = [_column(s, field) for s in shares], _column(whole, field)
        counts, usual = Counter(v for c in columns for v in c), Counter(reference)
        common = {v for a, b in combinations(map(set, columns), 2) for v in a & b}
        extra = sum(
            counts[value] - usual[value] for value in common if counts[value] > usual[value]
        )
        distinct = len(usual) == size and all(len(set(c)) == len(c) for c in columns)
        copies = all(Counter(column) == usual for column in columns)
        if field is None and not random and counts.keys() <= usual.keys() and extra:
            return f"{seen} Their shares overlap in {extra:,}."
        if _draws_its_samples(evidence, field) and columns[0] != columns[1]:
            continue
        if (distinct and extra > (field is not None)) or (copies and len(usual) > 1):
            return f"{seen} Their shares overlap in {extra:,}."
    return ""


def _without_worker_tags(
    shares: list[list[Prints]], whole: list[Prints]
) -> tuple[list[list[Prints]], list[Prints]]:
    """Drop fields that never change within a reader, such as its id, if the epoch is too long."""
    tags = {f for f in shares[0][0] if all(len(set(_column(s, f))) == 1 for s in (*shares, whole))}
    if sum(map(len, shares)) <= len(whole) or len(tags) == len(shares[0][0]):
        return shares, whole
    *shares, whole = (
        [{f: value for f, value in content.items() if f not in tags} for content in share]
        for share in (*shares, whole)
    )
    return shares, whole


def differs_from_one_process(evidence: Evidence) -> bool:
    """Whether the workers together served other values than a single process does."""
    alone = evidence.first(WholeStream)
    if not alone or not alone.complete or _total(evidence, 0) is None:
        return False
    served = {value for share in _shares(evidence, 0) for value in _column(share, None)}
    return served != set(_column(alone.contents, None))


def _tailored(evidence: Evidence) -> bool:
    return Operation("worker info") in evidence.all(Operation) or evidence.settings.has_init


def _overlap_in_part(
    shares: list[list[Prints]], alone: WholeStream | None, evidence: Evidence
) -> str:
    tailored = _tailored(evidence)
    for field in (None,) if tailored else (None, *shares[0][0]):
        columns = [_column(share, field) for share in shares]
        reference = _column(alone.contents, field) if alone else []
        # With no repeat inside any one reader, chance cannot explain repeats between them.
        distinct = all(len(set(column)) == len(column) for column in (*columns, reference))
        for one, other in combinations(columns, 2):
            length, common = min(len(one), len(other)), len(set(one) & set(other))
            in_step = one[:length] == other[:length] and common >= 4
            if in_step and (distinct or (field is None and not tailored)):
                return "Two workers served the same samples in the same order, as far as was read."
            if distinct and common >= 12:
                return "Two workers served some of the same samples, and neither repeats its own."
    return ""


def _leaves_a_gap(shares: list[list[Prints]], alone: WholeStream, evidence: Evidence) -> bool:
    """Workers that cut their own blocks, as from packed tokens, each have a short end to drop."""
    served = [content for share in shares for content in share]
    missing = len(alone.contents) - len(served)
    if not served or not 0 < missing < evidence.workers_run:
        return missing > 0
    for field in (None, *served[0]):
        usual = set(_column(alone.contents, field))
        if len(usual) > 1 and usual.issuperset(_column(served, field)):
            return True  # the same samples as one process serves, so nothing was cut anew
    return False


def dropped(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.settings.stream or any(r.stage == "sample" for r in evidence.all(Raised)):
        return
    first, second, alone = _total(evidence, 0), _total(evidence, 1), evidence.first(WholeStream)
    # A random filter changes the count from one pass to the next.
    steady = not evidence.all(Draw) or first == second == _total(evidence, 2)
    where, seen, fix = "dataset.__iter__", "", _SPLIT
    level: Level = "fault"
    if second == 0 and any(_shares(evidence, 0)):
        seen = "The second epoch was empty: the first one used the stream up."
        fix = "# Start again in every call:\ndef __iter__(self):\n"
        fix += "    with open(self.path) as file:\n        yield from file"
    elif first is None or not steady or any(duplicated(evidence)):
        return
    elif alone and alone.complete and _leaves_a_gap(_shares(evidence, 0), alone, evidence):
        seen = f"The workers served {first:,} samples, and one process serves "
        seen += f"{len(alone.contents):,}. Their shares leave a gap."
    elif evidence.size is not None and evidence.size != first:
        where = "dataset.__len__"
        seen = f"`len(dataset)` is {evidence.size:,}, and an epoch served {first:,} samples."
        fix = "# Return the number that __iter__ yields over all workers, or remove __len__."
    elif seen := _tails(evidence):
        where = "drop_last"
        level = "fault" if _lost_in_tails(evidence) > first / 100 else "note"
        fix = "DataLoader(dataset, drop_last=False, ...)  # or give workers whole batches"
    if seen:
        yield Finding("samples-dropped", level, where, seen, fix)


def _lost_in_tails(evidence: Evidence) -> int:
    return sum(len(share) % (evidence.settings.batch_size or 1) for share in _shares(evidence, 0))


def _tails(evidence: Evidence) -> str:
    """``drop_last`` promises to lose less than a batch, and does so in each worker."""
    step, shares = evidence.settings.batch_size or 1, _shares(evidence, 0)
    lost = _lost_in_tails(evidence)
    if not evidence.settings.drop_last or lost < step:
        return ""
    total = sum(map(len, shares))
    return (
        f"Each worker drops its own last batch, so an epoch loses {lost:,} of {total:,} samples. "
        f"One process would lose {total % step:,}."
    )


def swallowed(evidence: Evidence) -> Iterator[Finding]:
    if errors := evidence.all(Swallowed):
        yield Finding(
            "samples-dropped",
            "risk",
            "dataset",
            f"In one epoch, reading caught {count(len(errors), 'error')} and only gave "
            "warnings, so "
            f"those samples were probably skipped. The first was {errors[0].error}.",
            '# To stop at the first one, and see its traceback:\nwarnings.simplefilter("error")',
        )


def worker_idle(evidence: Evidence) -> Iterator[Finding]:
    busy = {read.worker for read in evidence.all(Read) if read.epoch == 0 and read.keys}
    idle = sorted({end.worker for end in evidence.all(StreamEnded) if end.epoch == 0} - busy)
    if busy and idle and not any(dropped(evidence)):
        yield Finding(
            "worker-idle",
            "risk",
            "dataset.__iter__",
            f"Of {evidence.workers_run} workers, {len(idle)} got nothing from the stream. It may "
            "have fewer files or shards than there are workers.",
            f"DataLoader(dataset, num_workers={evidence.workers_run - len(idle)}, ...)  # or "
            "write more shards",
        )
