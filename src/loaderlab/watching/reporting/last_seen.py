"""Say what each rank and each worker was doing when a run ended badly."""

import linecache
from collections.abc import Sequence
from pathlib import Path

from loaderlab.draw import count, duration
from loaderlab.findings.finding import listed
from loaderlab.text import printable
from loaderlab.tracing.summary import short
from loaderlab.watching.following import pulse
from loaderlab.watching.following.ledger import Ledger, Shapes
from loaderlab.watching.following.pulse import Doing, Standstill

HANG = 10  # times as long as a usual turn of the loop. A slow step or a checkpoint takes less.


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
        return []
    loop, still = found
    name = rank if ledger.process.ranks > 1 else "The loop"
    lines = [f"{name} {_of_loop(loop)}{_where(still)}"]
    if loop.state == "step" and ledger.process.finished:  # else its last batches were not written
        lines += last_batch(list(ledger.latest))
    for worker in range(ledger.about.settings.workers * (loop.state in ("waiting", "raised"))):
        path = folder / f"{process}-{ledger.number}-{worker}.pulse"
        found = pulse.read(path)
        doing = "had not begun to fetch in this epoch."
        if found and found[0].epoch == loop.epoch:
            doing = _of_worker(*found)
        lines.append(f"{name}'s worker {worker} {doing}")
    return list(map(printable, lines))


def last_batch(batches: list[Shapes]) -> list[str]:
    """The last of ``batches``, beside the others."""
    lines = [f"That batch held {_contents(batches[-1:])}."] if batches else []
    if earlier := batches[:-1]:
        lines.append(f"The {len(earlier)} before it held {_contents(earlier)}.")
        if 0 < batches[-1].size < min(batch.size for batch in earlier):
            lines.append("If the step needs a full batch, `drop_last=True` leaves out a short one.")
    return lines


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
        return "had no batch to build."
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
