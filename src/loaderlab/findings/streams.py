"""Checks on iterable datasets. Real data repeats, so a single process's stream is the yardstick."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import chain, combinations

from loaderlab import lesson_links
from loaderlab.findings.files import shared_files
from loaderlab.findings.finding import SPOILS, Code, Finding, rule
from loaderlab.recording.evidence import Evidence, Operation
from loaderlab.recording.fingerprints import KIND, NUMBER, Prints
from loaderlab.recording.passes import Pass

STREAM_DUPLICATED = Code("stream-duplicated", lesson_links.WORKERS, SPOILS)

NUDGED_EPOCH = 2  # a stream's third epoch shows what its draws decide
FROZEN_EPOCH = 3  # in its fourth, every sample gets the same draws
# So many different samples are not equal by chance: in step, in a whole epoch, and anywhere.
MIN_IN_STEP, MIN_REPEATED, MIN_COMMON = 4, 6, 12
MIN_PART, START = 256, 16  # samples of a long stream, and of a worker's start in it
DISTINCT, COPIED = 0.9, 0.85  # real data holds a few equal samples, and copies end at other places
NEW_SEED = (
    "# Seed the shuffle with a number that is new in each epoch, and equal in all workers:\n"
    "info = torch.utils.data.get_worker_info()\n"
    "seed = info.seed - info.id if info else int(torch.randint(2**31, ()))"
)
SPLIT = (
    "# In __iter__, give each worker its own share of the records or the files:\n"
    "info = torch.utils.data.get_worker_info()\n"
    "if info is not None:\n"
    "    records = itertools.islice(records, info.id, None, info.num_workers)"
)


def _epoch(evidence: Evidence, epoch: int) -> Pass:
    passes = evidence.reads + evidence.passes("pushed") if evidence.settings.stream else []
    return next((one for one in passes if one.epoch == epoch), Pass("", epoch))


def shares_of(evidence: Evidence, epoch: int) -> list[list[Prints]]:
    """The samples of each worker that served any."""
    shares, done = defaultdict[int, list[Prints]](list), _epoch(evidence, epoch)
    for step, batch in zip(done.kept, done.batches, strict=True):
        shares[step.worker] += [row.prints for row in batch]
    return [shares[worker] for worker in sorted(shares) if shares[worker]]


def _values(evidence: Evidence, epoch: int) -> Counter[Hashable]:
    return Counter(column_of(contents_of(_epoch(evidence, epoch)), None))


def contents_of(done: Pass) -> list[Prints]:
    return [row.prints for row in done.rows]


def one_process(evidence: Evidence) -> Pass | None:
    return next((one for one in evidence.passes("alone")[:1] if one.samples or one.ended), None)


def column_of(contents: list[Prints], field: str | None) -> list[Hashable]:
    """One field's fingerprints, or those of whole samples."""
    return [tuple(c.values()) if field is None else c.get(field) for c in contents]


def total_of(evidence: Evidence, epoch: int) -> int | None:
    """The number of samples in an epoch, if every worker reached its end."""
    done = _epoch(evidence, epoch)
    return done.samples if done.complete and not shared_files(evidence) else None


def repeats(evidence: Evidence) -> bool:
    pairs = list(zip(shares_of(evidence, 0), shares_of(evidence, 1), strict=False))
    alike = all(one[: len(other)] == other[: len(one)] for one, other in pairs)
    return alike and sum(min(map(len, pair)) for pair in pairs) >= MIN_REPEATED


def draws_only_reorder(evidence: Evidence) -> bool:
    """Whether the same samples came out when the generators were pushed off their course."""
    plain, nudged = _values(evidence, 1), _values(evidence, NUDGED_EPOCH)
    if total_of(evidence, 1) is not None and total_of(evidence, NUDGED_EPOCH) is not None:
        return plain == nudged
    # Part of a long stream: a shuffle buffer holds some back, but most must be the same ones.
    return (
        len(nudged) >= MIN_PART
        and (plain & nudged).total() >= 0.5 * nudged.total()
        and all(
            sum(value in plain for value in column_of(share[:START], None)) >= MIN_COMMON
            for share in shares_of(evidence, NUDGED_EPOCH)
        )
    )


def only_reordered(evidence: Evidence) -> bool:
    """Whether two real epochs served mostly the same samples, in different orders."""
    first, second = _values(evidence, 0), _values(evidence, 1)
    return (first & second).total() > second.total() / 2 and not repeats(evidence)


@rule
def in_step(evidence: Evidence) -> Iterator[Finding]:
    """Augmentation hides copies, and a real loop's draws cannot be frozen. Labels still show."""
    shares = [share for share in shares_of(evidence, 0) if len(share) >= MIN_COMMON]
    if not evidence.settings.watched or len(shares) < 2 or any(duplicated(evidence)):
        return
    row = evidence.passes()[0].rows[0]
    names = [field for field, value in row.classes.items() if isinstance(value, str)]
    # A stream that knows its worker may number its own samples, or deal out the classes in turn.
    tailored = _tailored(evidence)
    for field in [*names, *row.bulk] if tailored else row.prints:
        pairs = list(zip(column_of(shares[0], field), column_of(shares[1], field), strict=False))
        varied = len(set(pairs)) > (len(pairs) / 2 if tailored else 1)
        if varied and all(one == other for one, other in pairs) and evidence.draws:
            seen = f"Two workers served the same values of `sample{field}` in the same order. "
            seen += "Unless the stream makes up its samples, each worker serves all of them."
            yield STREAM_DUPLICATED("risk", "dataset.__iter__", seen, SPLIT)
            return


@rule
def duplicated(evidence: Evidence) -> Iterator[Finding]:
    shares = shares_of(evidence, 0)
    if len(shares) < 2 or shared_files(evidence):
        return
    alone, total = one_process(evidence), total_of(evidence, 0)
    if alone and alone.complete and total is not None:
        seen = _overlap_in_whole(shares, alone, total, evidence)
    else:
        seen = _overlap_in_part(shares, alone, evidence)
    if seen := seen or _overlap_when_frozen(evidence, alone, total):
        fix = SPLIT
        if evidence.settings.library == "webdataset":
            fix = "# Put this stage straight after the list of shards:\nwds.split_by_worker"
        sure = _copies_hold_data(evidence)
        seen += "" if sure else " Only whole numbers were equal. Does it draw its samples?"
        yield STREAM_DUPLICATED("fault" if sure else "risk", "dataset.__iter__", seen, fix)
    elif found := _split_apart(evidence):
        yield found


def _copies_hold_data(evidence: Evidence) -> bool:
    """A stream of random samples may number them. Then workers agree on nothing but the counter."""
    for epoch in (0, FROZEN_EPOCH):
        for one, other in combinations(shares_of(evidence, epoch), 2):
            for field in (field for field, mark in one[0].items() if mark & KIND != NUMBER):
                common = set(column_of(one, field)) & set(column_of(other, field))
                if len(common) > min(len(one), len(other)) / 2:
                    return True
    wholes = (set(column_of(share, None)) for share in shares_of(evidence, 0))
    return not evidence.draws or any(a & b for a, b in combinations(wholes, 2))


def _split_apart(evidence: Evidence) -> Finding | None:
    """Workers that shuffle apart before they split serve some samples twice, and others never."""
    wholes = [contents_of(one) for one in evidence.passes("alone") if one.complete]
    if len(wholes) < 2 or not wholes[0] or not evidence.draws:
        return None
    counts = {f: [Counter(column_of(whole, f)) for whole in wholes] for f in wholes[0][0]}
    steady = {f: usual for f, (usual, *rest) in counts.items() if all(c == usual for c in rest)}
    for epoch in (epoch for epoch in (0, 1) if total_of(evidence, epoch)):
        lost = []
        for field, usual in steady.items():
            first, *others = (column_of(share, field) for share in shares_of(evidence, epoch))
            served = Counter(chain(first, *others))
            own_counter = all(one[: len(first)] == first[: len(one)] for one in others)
            if len(usual) > 1 and served.keys() <= usual.keys() and not own_counter:
                lost += [(len(usual), (usual - served).total(), (served - usual).total())]
        # The field with the most values tells the samples apart best.
        _, missing, extra = max(lost, key=lambda entry: (entry[0], -entry[1]), default=(0, 0, 0))
        if missing and extra:
            seen = f"In one epoch, the workers served {extra:,} samples again and {missing:,} not "
            seen += "at all. Does each worker shuffle in its own way before it takes its share?"
            return STREAM_DUPLICATED("risk", "dataset.__iter__", seen, NEW_SEED)
    return None


def _overlap_when_frozen(evidence: Evidence, alone: Pass | None, total: int | None) -> str:
    """Augmentation hides copies. With the same draws for every sample, they are equal again."""
    shares = [
        column_of(share[2:], None) for share in shares_of(evidence, FROZEN_EPOCH) if share[2:]
    ]
    if len(shares) < 2 or not alone or any(len(set(s)) < DISTINCT * len(s) for s in shares):
        return ""
    fields = shares_of(evidence, 0)[0][0]
    if any(_draws_its_samples(evidence, field, partly=True) for field in fields):
        return ""
    common, smaller = max(
        (len(set(a) & set(b)), min(len(a), len(b))) for a, b in combinations(shares, 2)
    )
    needed = COPIED * smaller
    if alone.complete and total is not None:
        if total <= alone.samples:
            return ""
        if total < len(shares) * alone.samples:
            needed = min(needed, (total - alone.samples) / len(shares) / 2)
    elif _tailored(evidence):
        return ""
    if common < max(MIN_IN_STEP, needed):
        return ""
    return (
        "Two workers serve the same records, and only their augmentations differ: with equal "
        f"random draws, {common:,} samples were equal."
    )


def _draws_its_samples(evidence: Evidence, field: str | None, partly: bool = False) -> bool:
    """Whether a single process serves other samples in each epoch, so that repeats are chance.

    With ``partly``, some must recur as well, which they would not in an augmented field.
    """
    wholes = [one for one in evidence.passes("alone") if one.complete and one.samples]
    sets = [set(column_of(contents_of(whole), field)) for whole in wholes]
    differ = [(a, b) for a, b in combinations(sets, 2) if a != b]
    return any(len(a & b) > MIN_IN_STEP for a, b in differ) if partly else bool(differ)


def _overlap_in_whole(
    shares: list[list[Prints]], alone: Pass, total: int, evidence: Evidence
) -> str:
    size, random = alone.samples, bool(evidence.draws)
    seen = f"{len(shares)} workers served {total:,} samples, and one process serves {size:,}."
    if total > size == evidence.size and total > size + len(shares):
        return seen + " That is also the dataset's `len`."
    shares, whole = _without_worker_tags(shares, contents_of(alone))
    # Augmentation makes copies differ, but then an id or a label gives them away.
    by_field = total > size and (random or not _tailored(evidence))
    for field in (None, *shares[0][0]) if by_field else (None,):
        columns, reference = [column_of(s, field) for s in shares], column_of(whole, field)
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
    tags = {
        f for f in shares[0][0] if all(len(set(column_of(s, f))) == 1 for s in (*shares, whole))
    }
    if sum(map(len, shares)) <= len(whole) or len(tags) == len(shares[0][0]):
        return shares, whole
    *shares, whole = (
        [{f: value for f, value in content.items() if f not in tags} for content in share]
        for share in (*shares, whole)
    )
    return shares, whole


def differs_from_one_process(evidence: Evidence) -> bool:
    """Whether the workers together served other values than a single process does."""
    alone = one_process(evidence)
    if not alone or not alone.complete or total_of(evidence, 0) is None:
        return False
    return set(_values(evidence, 0)) != set(column_of(contents_of(alone), None))


def _tailored(evidence: Evidence) -> bool:
    return Operation("worker info") in evidence.all(Operation) or evidence.settings.has_init


def _overlap_in_part(shares: list[list[Prints]], alone: Pass | None, evidence: Evidence) -> str:
    tailored = _tailored(evidence)
    for field in (None,) if tailored else (None, *shares[0][0]):
        columns = [column_of(share, field) for share in shares]
        reference = column_of(contents_of(alone), field) if alone else []
        # With no repeat inside any one reader, chance cannot explain repeats between them.
        distinct = all(len(set(column)) == len(column) for column in (*columns, reference))
        for one, other in combinations(columns, 2):
            length, common = min(len(one), len(other)), len(set(one) & set(other))
            in_step = one[:length] == other[:length] and common >= MIN_IN_STEP
            if in_step and (distinct or (field is None and not tailored)):
                return "Two workers served the same samples in the same order, as far as was read."
            if distinct and common >= MIN_COMMON:
                return "Two workers served some of the same samples, and neither repeats its own."
    return ""
