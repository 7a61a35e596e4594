"""The one report of a watched run, in each of its forms."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, BinaryIO

from loaderlab import draw
from loaderlab.findings.drawing import describe_amount, describe_gap, draw_finding
from loaderlab.findings.finding import Finding
from loaderlab.findings.judge import gravest_first
from loaderlab.findings.report import Report
from loaderlab.sandbox.records import Assumed, Crashed, Skipped, Unchecked
from loaderlab.tracing import chrome
from loaderlab.tracing.advice import WORTH_MENDING
from loaderlab.tracing.summary import draw_hot_spots
from loaderlab.watching.folder import notes
from loaderlab.watching.following.follower import MAX_LOADERS
from loaderlab.watching.following.ledger import MAX_EPOCHS, Ledger
from loaderlab.watching.outputs import PAGE_START
from loaderlab.watching.reporting import pace, times, verdict
from loaderlab.watching.reporting.last_seen import last_seen, stood_still
from loaderlab.watching.reporting.loaders import Loader, join, read_ledgers
from loaderlab.watching.reporting.opening import ENDINGS, Ending, Loop, bottleneck, opening

FORMAT = 1
MAX_HOT_SPOTS = 2  # in the short report
MAX_LINES = 8  # for those and the loaders, so that a healthy report has 15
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
class Result:
    loaders: list[Loader]
    report: Report
    ending: Ending
    hang: float  # seconds for which it stood still before it was stopped, or 0
    last_seen: dict[Ledger, list[str]]

    def as_dict(self) -> dict[str, Any]:
        entries = []
        for loader in self.loaders:
            slowest, _ = pace.slowest(loader.ledgers) or (None, "")
            for ledger in loader.ledgers:
                facts = {
                    "loader": loader.number,
                    "rank": ledger.process.rank,
                    "dataset": ledger.about.dataset,
                    "role": loader.role,
                    "waited_for": ledger.process.rank == slowest,
                    "last_seen": list(self.last_seen.get(ledger, ())),
                }
                entries.append(facts | times.summary_of(loader, ledger).as_dict())
        report = self.report.as_dict()
        report |= {name: list(report[name]) for name in ("findings", "not_checked")}
        return {"format": FORMAT, "loaders": entries, "report": report}

    def picture(
        self, verbose: bool = False, timelines: bool = False, option: str = "--verbose"
    ) -> draw.Picture:
        """``option`` is how the reader asks for the verbose form."""
        if not self.loaders:
            ended = [ENDINGS[self.ending]] * (self.ending != "well")
            return draw.notice(*ended, *(draw.prose(gap.why) for gap in self.report.not_checked))
        loops = list(map(times.loop_of, times.groups_of(self.loaders)))
        run = times.run_seconds(self.loaders)
        lines = opening(self.ending, self.hang, self.report, loops, run).items()
        head = draw.table((draw.bold(label), draw.prose(text)) for label, text in lines)
        parts: list[draw.Piece] = [draw.picture("loaderlab watch", head)]
        if seen := [
            draw.prose(f"In {loader.name}: " * bool(self.loaders[1:] and not i) + line)
            for loader in self.loaders
            for ledger in loader.ledgers
            for i, line in enumerate(self.last_seen.get(ledger, ()))
        ]:
            parts.append(draw.picture("What each process was last doing", draw.stack(*seen)))
        if verbose:
            parts.append(self.report.picture())
            parts += [draw.stack(*times.details(one, timelines)) for one in self.loaders]
        else:
            cards = (draw_finding(one) for one in self.report.findings if one.level != "note")
            parts += [draw.element(card, text=card.text.lstrip()) for card in cards]
            rest = draw.stack(*self._in_short(loops, run, option))
            parts.append(draw.element(rest, style="font-size:13px"))
        spaced = (draw.element(part, style="margin-bottom:14px") for part in parts)
        whole = draw.element(*spaced, joiner="\n\n")
        return draw.Picture(whole.html, whole.text)

    def _in_short(self, loops: list[Loop], run: float, option: str) -> Iterator[draw.Piece | str]:
        report, slow, hot = self.report, bottleneck(loops, run), []
        builds_slowly = slow and slow.totals.lost > WORTH_MENDING * slow.totals.whole
        if slow and builds_slowly and not (self.hang or slow.waits_at_the_start):
            whose = "the slowest loader" if slow.each[1:] else slow.loader
            hot = draw_hot_spots(slow.totals, 1 if loops[2:] else MAX_HOT_SPOTS, whose)
        room = max(2, MAX_LINES - sum(len(piece.text.splitlines()) for piece in hot))
        shown = sorted(loops, key=lambda loop: (loop is not slow, -loop.whole))
        shown = shown if len(shown) <= room else shown[: room - 1]
        for group, loop in zip(times.groups_of(self.loaders), loops, strict=True):
            if loop in shown:
                yield times.overview(group, loop, run)
        if hidden := sum(len(loop.each) for loop in loops if loop not in shown):
            yield f"There are {hidden} more loaders."
        yield from hot
        grave = [gap for gap in report.not_checked if isinstance(gap, Crashed | Skipped)]
        yield from (draw.prose(describe_gap(gap)) for gap in grave)
        amount = describe_amount(report.samples_read, report.samples_total, watched=True)
        others = draw.count(len(report.not_checked) - len(grave), "check")
        yield draw.muted(draw.prose(f"{amount} Left out {others}. `{option}` has the rest."))

    def page(self) -> str:
        return (
            f'{PAGE_START}<meta name="viewport" content="width=device-width">\n'
            '<body style="font-family:system-ui,sans-serif;margin:24px">'
            "<h1>The data loaders of this run</h1>"
            f"{self.picture(verbose=True, timelines=True).html}</body></html>"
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


def read(folder: Path, ending: Ending, in_a_block: bool = False) -> Result:
    ledgers, problems = read_ledgers(folder)
    loaders = join(ledgers)
    failures = [*notes(folder, "failed"), *problems]
    if not (folder / "sitecustomize.py").exists():
        failures.append(f"Watching ended early: something removed {folder}.")
    gaps: list[Unchecked] = [Crashed("all of the run", why) for why in failures]
    found: list[Finding] = []
    ended_well = ending == "well" and all(ledger.process.finished for ledger in ledgers)
    try:
        for one in verdict.judge(loaders, ended_well):
            (found if isinstance(one, Finding) else gaps).append(one)  # type: ignore[arg-type]
    except Exception as error:
        gaps.append(Crashed("some of the rules", f"loaderlab met {error!r}."))
    if loaders:
        gaps += [_MISSED[path.stem] for path in sorted(folder.glob("*.missed"))]
        gaps += [*_limits(loaders, ledgers), _NEEDS_EXPERIMENTS]
    elif not failures:
        gaps.append(Crashed("the run", _why_nothing(folder, in_a_block)))
    if loaders and ending != "well":
        gaps.insert(0, Unchecked("the rest of the run", "It ended with an error or a signal."))
    seen = {} if ended_well or failures else {one: last_seen(folder, one) for one in ledgers}
    hang = max((stood_still(folder, one) for one in seen if ending == "signal"), default=0)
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
    return Result(loaders, report, ending, hang, seen)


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
            "No batch led to a step of a `torch.optim` optimizer. A finding that depends on the "
            "role is no fault.",
        )
    elif all(loader.role == "training" for loader in loaders):
        why = "Every loader's batches came just before steps, so all count as training."
        yield Assumed("validation", why if loaders[1:] else "No other loader ran.")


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
