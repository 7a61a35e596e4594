"""Compare the ranks' times, and name the rank that the others wait for.

Ranks that keep in step all take equally long. So what counts is each one's own time: all but the
part that it spent in a collective or in the backward pass, where it waits for the rest.
"""

import math
from typing import NamedTuple

from loaderlab import draw
from loaderlab.draw import duration
from loaderlab.tracing.advice import is_long_enough
from loaderlab.watching.following.ledger import Ledger

NOTABLE = 0.15  # of a turn of the loop
MIN_LOOKS, DEVIATIONS = 10, 3  # chance hardly ever moves an estimate further
MIN_GAP = 0.001  # seconds a batch


class Pace(NamedTuple):
    """Seconds for each batch."""

    rank: int
    wait: float
    step: float
    together: float | None  # the part of the step in a collective or the backward pass
    doubt: float  # about ``together``, which is estimated from some looks

    @property
    def own(self) -> float:
        return self.wait + self.step - (self.together or 0)


def pace_of(ledger: Ledger) -> Pace:
    totals, looks = ledger.log.totals, ledger.looks
    steady = max(1, totals.batches - totals.first_batches)
    wait = totals.lost / steady  # in the rest of it, the GPU was still at the step
    step = totals.step / max(1, totals.batches) + (totals.steady_wait - totals.lost) / steady
    if totals.idle is not None:  # a collective returns at once, so only the waits can be compared
        return Pace(ledger.process.rank, wait, step, None, step)
    if looks < MIN_LOOKS:
        return Pace(ledger.process.rank, wait, step, None, step)
    share = ledger.together / looks
    doubt = DEVIATIONS * math.sqrt(max(share * (1 - share), 1 / looks) / looks) * (wait + step)
    return Pace(ledger.process.rank, wait, step, min(step, share * (wait + step)), doubt)


def slowest(ledgers: list[Ledger]) -> tuple[int, str] | None:
    return waited_for([pace_of(one) for one in ledgers if is_long_enough(one.log.totals)])


def waited_for(paces: list[Pace]) -> tuple[int, str] | None:
    """The slowest rank and a sentence about it, if one stands out."""
    if len(paces) < 2:
        return None
    least = max(MIN_GAP, NOTABLE * max(pace.wait + pace.step for pace in paces))
    *_, rival, slow = sorted(paces, key=lambda pace: pace.own)
    if slow.own - rival.own < max(least, slow.doubt + rival.doubt):
        # The waits for data are always exact.
        *_, rival, slow = sorted(paces, key=lambda pace: pace.wait)
        if slow.wait - rival.wait < least or rival.own - slow.own > least:
            return None
    if rival.together is not None and rival.together < least / 2:  # so they are not in step
        return None
    cause = f"its loader is slower. It waits {duration(slow.wait)} for each batch"
    theirs = rival.wait
    if slow.wait - rival.wait < (slow.own - rival.own) / 2:
        cause = f"its step is slower. It works {duration(slow.own - slow.wait)} on each batch"
        theirs = rival.own - rival.wait
    sentence = f"{cause}, against {duration(theirs)} on rank {rival.rank}."
    return slow.rank, f"The others wait for rank {slow.rank}: {sentence}"


def table(ledgers: list[Ledger]) -> draw.Piece:
    rows = [
        (
            f"rank {pace.rank}",
            f"{ledger.log.totals.batches:,}",
            duration(pace.wait),
            duration(pace.step),
            "unknown" if pace.together is None else duration(pace.together),
        )
        for ledger, pace in zip(ledgers, map(pace_of, ledgers), strict=True)
    ]
    header = "", "batches", "wait for a batch", "step", "of that: backward pass and collectives"
    return draw.table(rows, header=header)
