"""Say what each rank and each worker was doing when a run ended badly."""

import linecache
from collections import Counter
from collections.abc import Sequence
from math import prod
from pathlib import Path

from loaderlab.draw import count, duration
from loaderlab.findings.finding import listed
from loaderlab.text import printable
from loaderlab.tracing.summary import short
from loaderlab.watching.following import pulse
from loaderlab.watching.following.ledger import Ledger, Shapes
from loaderlab.watching.following.pulse import Doing, Standstill

HANG = 10  # times as long as a usual turn of the loop. A slow step or a checkpoint takes less.
AHEAD = 8  # batches that a wrapper may hold
LARGER = 1.5  # times. Among 32 padded batches, the longest is nearer to the next.
_IDLE = "had no batch to build."


def stood_still(folder: Path, ledger: Ledger) -> float:
    """For how many seconds this loader's loop hung at the end, or 0."""
    _, still = _loop_of(folder, ledger) or (None, None)
    totals = ledger.log.totals
    turn = (totals.steady_wait + totals.step - totals.longest_step) / max(1, totals.batches)
    return still.seconds if still and still.seconds > HANG * turn else 0


def _loop_of(folder: Path, ledger: Ledger) -> tuple[Doing, Standstill | None] | None:
    """None unless this loader is the last that its process used."""
    found = pulse.read(folder / f"{ledger.process.name}.pulse")
    return found if found and found[0].loader == ledger.number else None


def last_seen(folder: Path, ledger: Ledger) -> list[str]:
    process, rank = ledger.process.name, f"Rank {ledger.process.rank}"
    if (found := _loop_of(folder, ledger)) is None:
        return list(map(printable, _last_batch_of(ledger, in_a_step=False)))
    loop, still = found
    name = rank if ledger.process.ranks > 1 else "The loop"
    lines = [f"{name} {_of_loop(loop)}{_where(still)}"]
    if loop.state in ("step", "ended"):
        lines += _last_batch_of(ledger, in_a_step=loop.state == "step")
    for worker in range(ledger.about.settings.workers * (loop.state in ("waiting", "raised"))):
        path = folder / f"{process}-{ledger.number}-{worker}.pulse"
        found = pulse.read(path)
        doing = "had not begun to fetch in this epoch."
        if found and found[0].epoch == loop.epoch:
            doing = _of_worker(*found)
        if loop.state == "waiting" or doing != _IDLE:  # one that has raised an error is idle again
            lines.append(f"{name}'s worker {worker} {doing}")
    return list(map(printable, lines))


def _last_batch_of(ledger: Ledger, in_a_step: bool) -> list[str]:
    """Behind a wrapper that reads ahead, or in a ``zip``, the step may be on an earlier batch."""
    batches, epoch = list(ledger.latest), ledger.epochs[-1]
    if not ledger.process.finished or not batches:  # then its last batches were not written
        return []
    untrained = epoch.steps - epoch.updates
    is_due = ledger.trains and 0 < untrained <= AHEAD and ledger.answered > ledger.process.updated
    if not in_a_step and not (is_due and _stands_out(batches, -1)):
        return []
    lines = last_batch(batches, min(untrained, AHEAD))
    if not in_a_step:
        lines.insert(0, "No optimizer had stepped on its last batch.")
    # Validation needs every sample, and a batch sampler may mean its sizes.
    validates = ledger.judged and not ledger.trains
    may_drop = not validates and (ledger.about.settings.batch_size or epoch.ended)
    if may_drop and 0 < batches[-1].size < (_usual_size(batches) or 0):
        lines.append("If the step needs a full batch, `drop_last=True` leaves out a short one.")
    return lines


def last_batch(batches: list[Shapes], untrained: int = 1) -> list[str]:
    """The last of ``batches`` beside the usual ones, and any odd one among the ``untrained``."""
    lines = [f"That batch held {_contents(batches[-1:])}."]
    ahead = min(untrained, len(batches)) if batches[2:] else 0  # of two, neither is the usual one
    odd = [i for i in range(-ahead, -1) if _stands_out(batches, i)][:1]
    for i in odd:
        lines.append(
            f"A wrapper may have read ahead, and the batch that came {-1 - i} earlier stands out. "
            f"It held {_contents([batches[i]])}."
        )
    if earlier := batches[:-1]:
        rest = [one for i, one in enumerate(earlier, -len(batches)) if i not in odd]
        usual = [one for one in rest if one.size == _usual_size(rest)] or rest
        some = "The" if len(usual) == len(earlier) else f"{len(usual)} of the"
        lines.append(f"{some} {len(earlier)} before it held {_contents(usual)}.")
    return lines


def _usual_size(batches: list[Shapes]) -> int | None:
    [(size, times)] = Counter(batch.size for batch in batches).most_common(1)
    return size if times >= len(batches) / 2 else None


def _stands_out(batches: list[Shapes], place: int) -> bool:
    """By its number of samples, or by an array that is far larger than in any other."""
    batch = (others := list(batches)).pop(place)
    if not others:
        return False
    is_large = _largest([batch]) > LARGER * _largest(others)
    return is_large or _usual_size(others) not in (None, batch.size)


def _largest(batches: list[Shapes]) -> int:
    return max((prod(shape) for batch in batches for _, shape in batch.shapes), default=0)


def _contents(batches: list[Shapes]) -> str:
    shapes: dict[tuple[str, int], list[tuple[int, ...]]] = {}
    for path, shape in (field for batch in batches for field in batch.shapes):
        shapes.setdefault((path, len(shape)), []).append(shape)
    fields = [
        f"`batch{path}` ({', '.join(map(_span, zip(*found, strict=True)))})"
        for (path, _), found in shapes.items()
    ]
    size = _span([batch.size for batch in batches])
    return f"{size} sample{'s' * (size != '1')}" + f": {', '.join(fields)}" * bool(fields)


def _span(numbers: Sequence[int]) -> str:
    return " to ".join(map(str, sorted({min(numbers), max(numbers)})))


def _of_loop(doing: Doing) -> str:
    epoch = f"epoch {doing.epoch}"
    return {
        "waiting": f"was waiting for batch {doing.batches} of {epoch}",
        "raised": f"got an error in place of batch {doing.batches} of {epoch}",
        "step": f"was in the step after batch {doing.batches - 1} of {epoch}",
        "ended": f"had finished {epoch}, after {count(doing.batches, 'batch', 'batches')}",
    }[doing.state]


def _of_worker(doing: Doing, still: Standstill | None) -> str:
    if doing.state == "idle":
        return _IDLE
    keys = f"a batch that begins with indices {listed(list(doing.keys), 4).partition(' and ')[0]}"
    return f"was fetching {keys if doing.keys else 'from the stream'}{_where(still)}"


def _where(still: Standstill | None) -> str:
    if still is None:
        return "."
    parts = [f"at index {still.key}"] * (still.key is not None)
    if still.function:
        parts.append(f"in `{still.function}`")
    if still.own:
        source = linecache.getline(*still.own).strip()[:100].replace("`", "'")
        parts.append(f"at {short(still.own)}" + f": `{source}`" * bool(source))
    return f". For {duration(still.seconds)} it stood {', '.join(parts) or 'still'}."
