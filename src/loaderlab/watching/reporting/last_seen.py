"""Say what each rank and each worker was doing when a run ended badly."""

import linecache
from pathlib import Path

from loaderlab.diagnosis.findings import listed
from loaderlab.draw import count, duration
from loaderlab.text import printable
from loaderlab.tracing.summary import short
from loaderlab.watching.recording import pulse
from loaderlab.watching.recording.ledger import Ledger
from loaderlab.watching.recording.pulse import Doing, Standstill


def last_seen(folder: Path, ledger: Ledger) -> list[str]:
    """Empty unless this loader is the last that its process used."""
    process, rank = ledger.process.name, f"Rank {ledger.process.rank}"
    path = folder / f"{process}.pulse"
    found = pulse.read(path)
    if found is None or found[0].loader != ledger.number:
        return []
    loop, still = found
    name = rank if ledger.process.ranks > 1 else "The loop"
    lines = [f"{name} {_of_loop(loop)}{_where(still)}"]
    for worker in range(ledger.about.settings.workers * (loop.state != "ended")):
        path = folder / f"{process}-{ledger.number}-{worker}.pulse"
        found = pulse.read(path)
        doing = "had not begun to fetch in this epoch."
        if found and found[0].epoch == loop.epoch:
            doing = _of_worker(*found)
        lines.append(f"{name}'s worker {worker} {doing}")
    return list(map(printable, lines))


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
