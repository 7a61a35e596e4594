"""Whether a run that is saved and loaded in mid-epoch serves what an unbroken run serves."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from loaderlab import lesson_links
from loaderlab.draw import count
from loaderlab.findings.finding import LEVELS, SPOILS, Code, Finding, Level, rule
from loaderlab.findings.matching import Signature, own_signature
from loaderlab.recording.evidence import Evidence
from loaderlab.recording.passes import Pass

RESUME_DIFFERS = Code("resume-differs", lesson_links.RESUMING, SPOILS)

DISTINCT = 0.9  # of a stream's samples, in an epoch that draws without replacement

EARLY, MIDDLE = 7, 0.55  # a step, and a share of the steps: where the two epochs are stopped
SURELY_DUE = 8  # the first of so many parts should have come, although a buffer holds some back
_FIX = (
    "# Save everything that decides what comes next: the epoch, the seed, samples that wait in a\n"
    "# buffer, and how many the loop has received. Apply the saved position once, then forget it.\n"
    "start, self.start = self.start, 0  # in __iter__; count on from start, before each yield"
)
_WORKERS = (
    "# Workers read ahead, and keep their own copies of the dataset. This loader allows for both:\n"
    "from torchdata.stateful_dataloader import StatefulDataLoader\n"
    "state = loader.state_dict()  # on a StatefulDataLoader, in place of your own saving"
)


@dataclass(frozen=True)
class Saved:
    name: str  # of the pass
    epoch: int
    step: int
    state: bytes = b""

    @property
    def resumed(self) -> str:
        """The name of the passes that start from it."""
        return f"{self.name}, resumed in epoch {self.epoch}"


@dataclass(frozen=True)
class Stopped:
    """A fresh copy was started from this state."""

    at: Saved


def _pass(evidence: Evidence, name: str, epoch: int) -> Pass | None:
    return next((one for one in evidence.passes(name) if one.epoch == epoch), None)


def where_to_stop(evidence: Evidence, name: str, epoch: int) -> Saved | None:
    """Early in the first epoch, and near the middle of the second."""
    done = _pass(evidence, name, epoch)
    saves = [saved for saved in evidence.all(Saved) if (saved.name, saved.epoch) == (name, epoch)]
    if done is None:
        return None
    latest = min(
        len(done.batches) - 1, max(1, len(done.batches) * MIDDLE), EARLY if epoch == 0 else math.inf
    )
    return max(
        (saved for saved in saves if saved.step <= latest), key=lambda s: s.step, default=None
    )


def _compare(
    before: Pass, step: int, after: Pass, signature: Signature | None
) -> tuple[Level, str] | None:
    """``after`` should be what ``before`` served from ``step`` on."""
    if after.error:
        return "fault", f"resuming raised {after.error}"
    head = [row for batch in before.batches[:step] for row in batch]
    rest, got, whole = before.rows[len(head) :], after.rows, before.complete and after.complete
    counted = f"the rest of the epoch had {len(got):,} samples in place of {len(rest):,}"
    if signature is None:
        return ("fault", counted) if whole and len(rest) != len(got) else None
    past, due, served = (list(map(signature, rows)) for rows in (head, rest, got))
    if due[: len(served)] == served[: len(due)] and (len(due) == len(served) or not whole):
        return None
    restarted = len(set(past)) > 1 and served[: len(past)] == past[: len(served)]
    distinct = DISTINCT if None in before.table.keys else 1
    if len(set(past + due)) < distinct * len(past + due):  # it draws with replacement
        if restarted or (whole and len(rest) != len(got)):
            return "fault", "the epoch began again" if restarted else counted
        return "note", "it drew other samples than the unbroken run did"
    if whole:
        repeats = (Counter(served) - Counter(due)).total()
        skips = (Counter(due) - Counter(served)).total()
        fresh = set(served) - set(past + due)  # drop_last leaves out others in another order
        repeats, skips = repeats - len(fresh), skips - len(fresh)
    else:
        repeats = len(set(served) & set(past) - set(due))
        follows = len(set(served) & set(due)) > min(len(served), len(due)) / 2
        skips = (
            len(set(due[: min(len(due), len(served)) // SURELY_DUE]) - set(served))
            if follows
            else 0
        )
    if repeats > 0 or skips > 0:
        faults = [
            f"{verb} {count(n, 'sample')}"
            for verb, n in (("repeats", repeats), ("skips", skips))
            if n > 0
        ]
        return "fault", f"resuming {' and '.join(faults)}" + ", as far as was read" * (not whole)
    return "note", "the samples came in another order"


@rule
def resume_differs(evidence: Evidence) -> Iterator[Finding]:
    signature, found = own_signature(evidence, "unbroken"), list[tuple[Level, str]]()
    for saved in (stopped.at for stopped in evidence.all(Stopped)):
        before = _pass(evidence, saved.name, saved.epoch)
        after = _pass(evidence, saved.resumed, saved.epoch)
        if before is None or after is None or before.error:
            continue
        when = f"From a state saved {count(saved.step, 'step')} into epoch {saved.epoch}"
        when += "" if saved.name == "unbroken" else ", by a run that was itself resumed"
        if difference := _compare(before, saved.step, after, signature):
            level, seen = difference[0], f"{when}, {difference[1]}."
            states = [one.state for one in evidence.all(Saved) if one.resumed == saved.resumed]
            if level == "fault" and not after.error and states[1:] and len(set(states)) == 1:
                level = "risk"
                seen += " The state is the same at every step. Do you save only between epochs?"
            found.append((level, seen))
        following = _pass(evidence, saved.resumed, saved.epoch + 1)
        usual = {len(one.rows) if one.complete else 0 for one in evidence.passes("unbroken")}
        if (
            following
            and following.complete
            and len(usual) == 1
            and saved.epoch == 0  # the unbroken run has no third epoch to compare with
            and len(following.rows) < min(usual)
        ):
            found.append(
                (
                    "fault",
                    f"{when}, the next epoch had {len(following.rows):,} samples in place of "
                    f"{min(usual):,}.",
                )
            )
    if found:
        level, seen = min(found, key=lambda entry: LEVELS.index(entry[0]))
        paths = evidence.offered("state")
        fix = _WORKERS if evidence.settings.workers and paths != ["loader"] else _FIX
        yield RESUME_DIFFERS(level, ", ".join(f"{path}.state_dict" for path in paths), seen, fix)
