"""The one report of a watched run, in each of its forms."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, BinaryIO

from loaderlab import draw
from loaderlab.diagnosis import Finding, Report
from loaderlab.diagnosis.judge import gravest_first
from loaderlab.diagnosis.sandbox.records import Assumed, Crashed, Skipped, Unchecked
from loaderlab.tracing import chrome, pictures
from loaderlab.tracing.summary import Summary, summarise
from loaderlab.watching.folder import notes
from loaderlab.watching.outputs import PAGE_START
from loaderlab.watching.recording.follower import MAX_LOADERS
from loaderlab.watching.recording.ledger import MAX_EPOCHS, Ledger
from loaderlab.watching.reporting import pace, verdict
from loaderlab.watching.reporting.last_seen import last_seen
from loaderlab.watching.reporting.loaders import Loader, join, read_ledgers

FORMAT = 1
MAX_SHOWN = 6  # loaders with a whole summary in the picture
_UNREACHABLE = (
    "A Python cannot be followed in a container, with the option -I, -E or -S, or if the command "
    "replaces `PYTHONPATH`."
)
_MISSED = {
    # Such a loader is a part of the dataset, and what the dataset serves is examined.
    "nested": Unchecked("a DataLoader inside another's dataset", "It counts as the outer one."),
    "begun": Skipped("an epoch that was under way", "It began before the watch did."),
    "many": Skipped("further loaders", f"Only the first {MAX_LOADERS} of a process are followed."),
    "inner watch": Skipped("the loaders in a `watch` block", "That block has its own report."),
    "settings": Skipped("what depends on a loader's settings", "Its class computes them."),
    "python": Skipped("a process that had loaded torch", _UNREACHABLE),
}
_NEEDS_EXPERIMENTS = Assumed(
    "what only `diagnose` can try, such as resuming, lost samples and the order of listings",
    "A watch reads no sample that the program does not read.",
)


@dataclass(frozen=True)
class Entry:
    """One loader on one rank."""

    ledger: Ledger
    summary: Summary
    last_seen: list[str]


@dataclass(frozen=True, repr=False)
class Result(draw.Displayable):
    loaders: dict[Loader, list[Entry]]
    report: Report

    def as_dict(self) -> dict[str, Any]:
        entries = []
        for loader, each in self.loaders.items():
            slowest = pace.waited_for([pace.pace_of(entry.ledger) for entry in each])
            for entry in each:
                rank = entry.ledger.process.rank
                facts = {
                    "loader": loader.number,
                    "rank": rank,
                    "dataset": entry.ledger.about.dataset,
                    "role": loader.role,
                    "waited_for": slowest is not None and slowest[0] == rank,
                    "last_seen": list(entry.last_seen),
                }
                entries.append(facts | entry.summary.as_dict())
        report = self.report.as_dict()
        report |= {name: list(report[name]) for name in ("findings", "not_checked")}
        return {"format": FORMAT, "loaders": entries, "report": report}

    def picture(self, timelines: bool = False) -> draw.Picture:
        if not self.loaders:
            return draw.notice(*(draw.prose(gap.why) for gap in self.report.not_checked))
        longest = sorted(self.loaders, key=lambda one: -one.ledgers[0].log.totals.batches)
        parts: list[draw.Piece] = []
        for loader, each in self.loaders.items():
            shown = timelines or loader in longest[:MAX_SHOWN]
            pieces = _pieces(each, timelines) if shown else [draw.muted("`--html` shows it.")]
            parts.append(draw.stack(draw.bold(loader.title), *pieces))
        if lines := [
            draw.prose(f"In {loader.name}: " * (len(self.loaders) > 1) + line)
            for loader, each in self.loaders.items()
            for entry in each
            for line in entry.last_seen
        ]:
            parts.append(draw.picture("What each process was last doing", draw.stack(*lines)))
        parts.append(self.report.picture())
        spaced = (draw.element(part, style="margin-bottom:14px") for part in parts)
        whole = draw.element(*spaced, joiner="\n\n")
        return draw.Picture(whole.html, whole.text)

    def page(self) -> str:
        return (
            f'{PAGE_START}<meta name="viewport" content="width=device-width">\n'
            '<body style="font-family:system-ui,sans-serif;margin:24px">'
            f"{self.picture(timelines=True).html}</body></html>"
        )

    def write_trace(self, file: BinaryIO) -> None:
        ledgers = [(loader, ledger) for loader in self.loaders for ledger in loader.ledgers]
        origin = min((ledger.log.origin for _, ledger in ledgers), default=0)
        tracks = [
            (
                f"rank {ledger.process.rank}, {loader.name}: {ledger.about.dataset}",
                [record._replace(origin=origin) for record in ledger.log.records],
                (),
            )
            for loader, ledger in ledgers
        ]
        chrome.write(tracks, file)


def _pieces(each: list[Entry], timelines: bool) -> Iterator[draw.Piece]:
    """With several ranks: a table of all, and the summary of the slowest."""
    shown = each[0]
    if each[1:]:
        paces = [pace.pace_of(entry.ledger) for entry in each]
        slowest, sentence = pace.waited_for(paces) or (paces[0].rank, "No rank stands out as slow.")
        shown = next(entry for entry in each if entry.ledger.process.rank == slowest)
        yield draw.picture("The ranks", pace.table([e.ledger for e in each], paces), sentence)
    for entry in each if timelines else [shown]:
        if entry.ledger.process.ranks > 1:
            yield draw.bold(f"On rank {entry.ledger.process.rank}")
        yield entry.summary if entry.ledger.log.totals.batches else draw.muted("No batch was seen.")
        if timelines and (records := list(entry.ledger.log.records)):
            totals = entry.ledger.log.totals
            yield pictures.timeline(records, totals.workers, totals.batches, zoom=False)


def read(folder: Path, ended_well: bool, in_a_block: bool = False) -> Result:
    ledgers, problems = read_ledgers(folder)
    loaders = join(ledgers)
    failures = [*notes(folder, "failed"), *problems]
    if not (folder / "sitecustomize.py").exists():
        failures.append(f"Watching ended early: something removed {folder}.")
    gaps: list[Unchecked] = [Crashed("all of the run", why) for why in failures]
    found: list[Finding] = []
    try:
        for one in verdict.judge(loaders):
            (found if isinstance(one, Finding) else gaps).append(one)  # type: ignore[arg-type]
    except Exception as error:
        gaps.append(Crashed("some of the rules", f"loaderlab met {error!r}."))
    if loaders:
        gaps += [_MISSED[path.stem] for path in sorted(folder.glob("*.missed"))]
        gaps += [*_limits(loaders, ledgers), _NEEDS_EXPERIMENTS]
    elif not failures:
        gaps.append(Crashed("the run", _why_nothing(folder, in_a_block)))
    if loaders and not ended_well:
        gaps.insert(0, Unchecked("the rest of the run", "It ended with an error or a signal."))
    ended_well = ended_well and all(ledger.process.finished for ledger in ledgers)
    entries = {
        loader: [
            Entry(
                ledger,
                summarise(ledger.log.totals, ledger.process.cuda),
                [] if ended_well or failures else last_seen(folder, ledger),
            )
            for ledger in loader.ledgers
        ]
        for loader in loaders
    }
    marked = sum(epoch.marked for ledger in ledgers for epoch in ledger.epochs)
    report = Report(
        findings=gravest_first(found),
        not_checked=tuple(dict.fromkeys(gaps)),
        samples_read=marked,
        samples_total=sum(ledger.served for ledger in ledgers),
        seconds=max((perf_counter() - ledger.process.began for ledger in ledgers), default=0),
        _blind=not marked or any(isinstance(gap, Crashed | Skipped) for gap in gaps),
        _watched=True,
    )
    return Result(entries, report)


def _limits(loaders: list[Loader], ledgers: list[Ledger]) -> Iterator[Unchecked]:
    if lost := sorted({one.process.rank for one in ledgers if not one.process.finished}):
        ranks = f"rank{'s' * (len(lost) > 1)} {', '.join(map(str, lost))}"
        yield Skipped(
            f"the last moments of {ranks}",
            "It wrote no last record: it was killed, left through `os._exit` or `exec`, "
            "or still runs.",
        )
    if any(one.begun > MAX_EPOCHS and one.process.ranks > 1 for one in ledgers):
        yield Unchecked(f"the ranks' steps after epoch {MAX_EPOCHS}", "No more are counted.")
    if not any(loader.role == "training" for loader in loaders):
        yield Unchecked(
            "which loader is for training",
            "No optimizer of `torch.optim` stepped. A finding that depends on the role is a risk.",
        )
    elif len(loaders) == 1:
        yield Assumed("validation", "No other loader ran.")


def _why_nothing(folder: Path, in_a_block: bool) -> str:
    if in_a_block:
        return "No torch `DataLoader` began an epoch in the block, so there is nothing to report."
    if lacking := notes(folder, "lacking"):
        return (
            f"No `DataLoader` was seen. loaderlab is not installed for {', '.join(lacking)}. "
            "Install it in the environment that the command runs in."
        )
    if notes(folder, "python") and not (folder / "python.missed").exists():
        return "The command iterated no torch `DataLoader`, so there is nothing to report."
    return f"No Python process was seen to use torch, so there is nothing to report. {_UNREACHABLE}"
