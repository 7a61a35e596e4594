"""The four lines that open a report: how the run ended, its data, its speed, and what to do."""

from typing import Literal, NamedTuple

from loaderlab.draw import count, duration
from loaderlab.findings.finding import LEVELS
from loaderlab.findings.report import Report
from loaderlab.tracing.advice import WORTH_MENDING, Tip
from loaderlab.tracing.log import Totals
from loaderlab.tracing.summary import describe_idle

Ending = Literal["well", "error", "signal"]
MIN_LOST = 0.25  # seconds in the whole run. Nobody would change a script to save less.
FEW_BATCHES = 3  # in an epoch. With so few, one step more or less changes the share of the wait.
ENDINGS = {
    "well": "It ended well.",
    "error": "It ended with an error.",
    "signal": "It was stopped by Ctrl-C or a signal.",
}


class Loop(NamedTuple):
    """The loops over the loaders that one line built. With several ranks, those of the slowest."""

    loader: str
    role: str
    each: list[Totals]  # the one that loses the most time comes first
    tip: Tip  # the weightiest, with the seconds that all lose
    slow_rank: str = ""  # a sentence
    unseen: bool = False  # another thread reads ahead for it

    @property
    def totals(self) -> Totals:
        return self.each[0]

    @property
    def waited(self) -> float:
        return 0 if self.unseen else sum(one.startup + one.wait for one in self.each)

    @property
    def waits_at_the_start(self) -> bool:
        totals = self.totals
        starting = totals.startup + totals.first_wait
        return starting > max(totals.steady_wait, WORTH_MENDING * totals.whole)

    @property
    def whole(self) -> float:
        return sum(one.whole for one in self.each)


def opening(
    ending: Ending, hang: float, report: Report, loops: list[Loop], run: float
) -> dict[str, str]:
    """``hang`` is the seconds for which it stood still before a signal ended it, or 0.

    ``run`` is the seconds from its first epoch to its last step.
    """
    return {
        "Run": _of_run(ending, hang),
        "Data": _of_data(report),
        "Speed": _of_speed(loops, run, hang),
        "Next": _next(ending, hang, report) or _on_speed(loops, run),
    }


def bottleneck(loops: list[Loop], run: float, least: float = MIN_LOST) -> Loop | None:
    """A short validation may wait all of its time, and still cost the run next to nothing."""
    worth_it = sum(loop.tip.lost for loop in loops) > max(least, WORTH_MENDING * run)
    most = max(loop.tip.lost for loop in loops)
    rivals = (loop for loop in loops if loop.tip.lost >= most / 2)
    return max(rivals, key=lambda loop: (loop.waited, loop.tip.lost)) if worth_it else None


def waited(loop: Loop, run: float) -> str:
    # A wrapper that reads ahead has its last step after the loader's end, where we may not see it.
    if sum(totals.batches - FEW_BATCHES * totals.epochs for totals in loop.each) <= 0:
        return duration(loop.waited)
    return f"{loop.waited / run:.0%} of the run ({duration(loop.waited)})"


def _of_run(ending: Ending, hang: float) -> str:
    if hang:
        return f"It may have hung: no batch came for {duration(hang)}, and then it was stopped."
    return ENDINGS[ending]


def _of_data(report: Report) -> str:
    said = {"clean": "No fault found.", "inconclusive": "Inconclusive: not all of it was seen."}
    parts = [said[report.status]] if report.status in said else []
    for level in LEVELS:
        if codes := [f"`{one.code}`" for one in report.findings if one.level == level]:
            parts.append(f"{count(len(codes), level)}: {', '.join(dict.fromkeys(codes))}.")
    return " ".join(parts)


def _of_speed(loops: list[Loop], run: float, hang: float) -> str:
    loop = bottleneck(loops, run) or max(loops, key=lambda x: (x.totals.batches > 0, x.whole))
    if loop.slow_rank or not (totals := loop.totals).batches:
        return loop.slow_rank or "No batch reached the loop."
    if loop.unseen:
        return f"Another thread reads {loop.loader}, so the loop's own wait was not seen."
    role = "" if loop.role == "unknown" else f"{loop.role} "
    text = "Before that, the" if hang else "The"
    text += f" {role}loop waited for {loop.loader} for {waited(loop, run)}"
    if loop.waits_at_the_start:
        text += ", mostly as an epoch began"
    all_waits, notable = sum(one.waited for one in loops), WORTH_MENDING * run
    if all_waits - loop.waited > notable or loop.waited < notable < all_waits:
        text += f". The waits for all loaders took {all_waits / run:.0%} of the run"
    return f"{text}. {describe_idle(totals)}".rstrip()


def _next(ending: Ending, hang: float, report: Report) -> str:
    """Right data comes before speed."""
    gravest = next((one for one in report.findings if one.level != "note"), None)
    if gravest and gravest.level == "fault" and ending != "error":
        return f"Mend `{gravest.code}`. The repair is below."
    if hang or ending == "error":
        return "See below where it stood." if hang else "Read the error. Below is what ran last."
    if gravest:
        return f"Check whether `{gravest.code}` is what you meant. See below."
    return "" if report.ok else "Read below what was not checked, and why."


def _on_speed(loops: list[Loop], run: float) -> str:
    longest = max(loops, key=lambda loop: loop.whole)
    if (slow := bottleneck(loops, run)) or longest.unseen:
        return (slow or longest).tip.text
    starting = sum(one.startup + one.first_wait for loop in loops for one in loop.each)
    if starting > WORTH_MENDING * run or bottleneck(loops, run, least=0):
        return "Nothing for now. To judge the waits, watch a longer run."
    return "This run shows nothing to change."
