"""Checks on what a dataset holds: what reading changes, and what workers keep or miss."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from loaderlab import lesson_links
from loaderlab.findings.finding import SLOWS, SPOILS, Code, Finding, place, rule
from loaderlab.inspecting.values import Key
from loaderlab.recording.evidence import Evidence
from loaderlab.recording.fingerprints import Prints, differences

SAMPLES_ALIASED = Code("samples-aliased", lesson_links.COLLATION, SPOILS)
DATASET_MUTATED = Code("dataset-mutated", lesson_links.COLLATION, SPOILS)
DATASET_UPDATE_IGNORED = Code("dataset-update-ignored", lesson_links.WORKERS, SPOILS)
WORKER_STATE_LOST = Code("worker-state-lost", lesson_links.WORKERS, SLOWS)

MIN_CACHED = 6  # new entries. Fewer may be open files or settings.
MIN_OWN, SOME = 4, 1 / 4  # records, and their share. The search for state reaches only some.
_COPY = "sample = copy.deepcopy(sample)  # or tensor.clone(), array.copy(), dict(row)"


@dataclass(frozen=True)
class Overwritten:
    """A sample or a batch changed after it had been handed out."""

    what: Literal["sample", "batch"]
    key: Key
    field: str
    holder: str
    is_a_count: bool = False  # only whole numbers changed, and the collate function is not torch's


@dataclass(frozen=True)
class Stored:
    """A piece of the dataset's state that changed while samples were read."""

    path: str
    kind: Literal["array", "container", "scalar", "memo"]
    sizes: tuple[int, ...]  # at the start, half way, after one pass, after further passes
    changed: tuple[bool, ...]  # in the first half, in the second, in further passes
    shared: bool
    blank: bool  # it began empty, or filled with one value
    holds_data: bool  # as opposed to open files
    reordered: bool = False  # an array whose values only change places


@dataclass(frozen=True)
class Reread:
    """The same samples, read twice from the same random state."""

    keys: tuple[Key, ...]
    first: tuple[Prints, ...]
    again: tuple[Prints, ...]
    written_through: bool  # the objects from the first pass changed too
    saw_everything: bool


@dataclass(frozen=True)
class Update:
    """What an update between epochs changed in private memory."""

    call: str
    paths: tuple[str, ...]


@rule
def aliased(evidence: Evidence) -> Iterator[Finding]:
    written = {finding.where for finding in mutated(evidence)}  # that explains a change too
    records = [record for record in evidence.all(Overwritten) if record.holder not in written]
    for record in sorted(records, key=lambda one: (one.is_a_count, one.what != "sample"))[:1]:
        later = "the next samples were read" if record.what == "sample" else "the next was made"
        yield SAMPLES_ALIASED(
            "risk" if record.is_a_count else "fault",
            record.holder or record.what + record.field,
            f"`{record.what}{record.field}` changed after it was handed out, when {later}. "
            "One object is being refilled, so all who hold it see the last values."
            + " Is it a running count, which the model does not get?"
            * record.is_a_count,
            f"# Make a new object each time, or return a copy:\n{_COPY}",
        )


def _drift(evidence: Evidence) -> tuple[Key, str] | None:
    """A field that came out differently the second time, and alike in two fresh processes."""
    if len(evidence.all(Reread)) < 2:
        return None
    run, control = evidence.all(Reread)[:2]
    fresh = dict(zip(control.keys, control.first, strict=False))
    for key, first, again in zip(run.keys, run.first, run.again, strict=False):
        for field in differences(first, again):
            if key in fresh and fresh[key].get(field) == first.get(field):
                return key, field
    return None


def _is_data(stored: Stored, reads: int, stream: bool) -> bool:
    """As opposed to a counter, a log or a scratch buffer, which every read changes."""
    own_share = sum(stored.changed[:2]) == 1
    if stored.kind == "scalar":
        in_record = "]." in stored.path and not stored.path.endswith("]")  # else its list shows it
        return in_record and not stored.blank and not stream and own_share and stored.changed[2]
    if stored.kind == "memo" or not stored.holds_data or (stream and stored.blank):
        return False
    start, half, full, last = stored.sizes
    if last > full > half:
        return own_share
    return own_share or max(stored.sizes) >= reads / 2 or stored.kind == "array" and start > 1


@rule
def mutated(evidence: Evidence) -> Iterator[Finding]:
    reread, settings = evidence.first(Reread), evidence.settings
    if not reread:
        return
    records = evidence.all(Stored)
    fix = f"# Copy before anything writes in place (`-=`, `mul_`, `append`, `pop`):\n{_COPY}"
    hidden = " Workers that restart each epoch hide this." * (
        settings.workers > 0 and not settings.persistent and not any(r.shared for r in records)
    )
    if drift := _drift(evidence):
        data = [r for r in records if _is_data(r, len(reread.keys), settings.stream)]
        data.sort(key=lambda r: (r.blank and not r.changed[2], r.path.count("[")))
        unseen = not records and (reread.written_through or not reread.saw_everything)
        cached = reread.written_through and any(r.kind == "memo" for r in records)
        if data or unseen or cached:
            sample = place(drift[:1], settings.stream, drift[1])
            seen = f"Reading changes it: `{sample}` came out differently when it was read again "
            seen += f"from the same random state.{hidden}"
            shuffled = {r.reordered for r in data if r.kind == "array"} == {True}
            seen += " Its values only change places. Does their order matter?" * shuffled
            where = data[0].path if data else sample
            yield DATASET_MUTATED("risk" if shuffled else "fault", where, seen, fix)
    elif all(_is_table(r, len(reread.keys)) and not r.blank for r in records):
        for record in records[:1]:  # such as clamp_, with nothing that marks rows as done
            seen = "Reading a sample overwrites its stored values, though it is served alike each "
            seen += f"time. Does anything else need the old ones?{hidden}"
            yield DATASET_MUTATED("risk", record.path, seen, fix)


def _settles(stored: Stored) -> bool:
    """Each new sample changed it, and reading the same samples again did not."""
    return stored.changed == (True, True, False)


def _is_table(stored: Stored, reads: int) -> bool:
    """An array with room for every sample, into which each has been written once."""
    return stored.kind == "array" and stored.sizes[-1] >= reads and _settles(stored)


@rule
def update_ignored(evidence: Evidence) -> Iterator[Finding]:
    for update in evidence.all(Update):
        yield DATASET_UPDATE_IGNORED(
            "risk",
            update.paths[0],
            f"`{update.call}` changes it, and with it the samples, but only in the main process. "
            "Persistent workers keep the copy that they started with.",
            "# Pass persistent_workers=False, or keep the value in shared memory:\n"
            "self.epoch = torch.tensor(0).share_memory_()  # in __init__\n"
            "self.epoch.fill_(epoch)  # in set_epoch",
        )


def _cache(records: list[Stored], reads: int) -> str:
    """The path of something that filled as new samples were read, and then stayed as it was."""
    records = [r for r in records if r.holds_data and not r.shared and not r.changed[2]]
    for stored in records:
        start, half, full, _ = stored.sizes
        # A helper that is memoised on a few arguments costs little to warm again.
        enough = reads / 2 if stored.kind == "memo" else min(MIN_CACHED, reads)
        grew = stored.kind != "array" and start < half < full and full - start >= enough
        if grew or (stored.blank and _is_table(stored, reads)):
            return stored.path
    own = [r.path for r in records if r.blank and r.kind == "array" and "[" in r.path]
    return own[0] if len(own) >= max(MIN_OWN, reads * SOME) else ""  # each record keeps its own


@rule
def cache_lost(evidence: Evidence) -> Iterator[Finding]:
    settings, reread = evidence.settings, evidence.first(Reread)
    if not settings.workers or settings.persistent or not reread:
        return
    if path := _cache(evidence.all(Stored), len(reread.keys)):
        yield WORKER_STATE_LOST(
            "risk",
            path,
            "It fills as samples are read, like a cache. Each worker fills its own copy, which is "
            "thrown away at the end of the epoch.",
            "# Fill it before the workers start, or keep the workers:\n"
            "DataLoader(dataset, persistent_workers=True, ...)",
        )
