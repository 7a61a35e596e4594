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
_ENDINGS = {
    "well": "It ended well.",
    "error": "It ended with an error.",
    "signal": "It was stopped by Ctrl-C or a signal.",
}


class Loop(NamedTuple):
    """The loop over one loader. With several ranks, that of the slowest."""

    loader: str
    role: str
    totals: Totals
    tip: Tip  # the weightiest
    slow_rank: str = ""  # a sentence


def opening(ending: Ending, hang: float, report: Report, loops: list[Loop]) -> dict[str, str]:
    """``hang`` is the seconds for which a run stood still before a signal ended it, or 0."""
    slow = bottleneck(loops)
    return {
        "Run": _of_run(ending, hang),
        "Data": _of_data(report),
        "Speed": _of_speed(slow or max(loops, key=lambda loop: loop.totals.whole), hang),
        "Next": _next(ending, hang, report) or _on_speed(loops),
    }


def bottleneck(loops: list[Loop], least: float = MIN_LOST) -> Loop | None:
    """A short validation may wait all of its time, and still cost the run next to nothing."""
    worst = max(loops, key=lambda loop: loop.tip.lost)
    longest = max(loop.totals.whole for loop in loops)
    return worst if worst.tip.lost > max(least, WORTH_MENDING * longest) else None


def waited(*loops: Totals) -> str:
    seconds = sum(totals.startup + totals.wait for totals in loops)
    # A wrapper that reads ahead has its last step after the loader's end, where we cannot see it.
    if sum(totals.batches - FEW_BATCHES * totals.epochs for totals in loops) <= 0:
        return duration(seconds)
    share = seconds / (sum(totals.whole for totals in loops) or 1)
    return f"{share:.0%} of its time ({duration(seconds)})"


def _of_run(ending: Ending, hang: float) -> str:
    if hang:
        return f"It may have hung: no batch came for {duration(hang)}, and then it was stopped."
    return _ENDINGS[ending]


def _of_data(report: Report) -> str:
    said = {"clean": "No fault found.", "inconclusive": "Inconclusive: not all of it was seen."}
    parts = [said[report.status]] if report.status in said else []
    for level in LEVELS:
        if codes := [f"`{one.code}`" for one in report.findings if one.level == level]:
            parts.append(f"{count(len(codes), level)}: {', '.join(dict.fromkeys(codes))}.")
    return " ".join(parts)


def _of_speed(loop: Loop, hang: float) -> str:
    totals = loop.totals
    if loop.slow_rank or not totals.batches:
        return loop.slow_rank or "No batch reached the loop."
    role = "" if loop.role == "unknown" else f"{loop.role} "
    text = "Before that, the" if hang else "The"
    text += f" {role}loop waited for {loop.loader} for {waited(totals)}"
    if totals.startup + totals.first_wait > max(totals.steady_wait, WORTH_MENDING * totals.whole):
        text += ", mostly as an epoch began"
    return f"{text}. {describe_idle(totals)}".rstrip()


def _next(ending: Ending, hang: float, report: Report) -> str:
    """Right data comes before speed."""
    gravest = next((one for one in report.findings if one.level != "note"), None)
    if gravest and gravest.level == "fault" and ending != "error":
        return f"Mend `{gravest.code}`. The repair is below."
    if hang or ending == "error":
        return "See below where it stood." if hang else "Read the error, and below what ran last."
    if gravest:
        return f"Check whether `{gravest.code}` is what you meant. See below."
    return "" if report.ok else "Read below what was not checked, and why."


def _on_speed(loops: list[Loop]) -> str:
    if slow := bottleneck(loops):
        return slow.tip.text
    longest = max((loop.totals for loop in loops), key=lambda totals: totals.whole)
    starting = longest.startup + longest.first_wait > WORTH_MENDING * longest.whole
    if starting or bottleneck(loops, least=0):
        return "Nothing for now. To judge the waits, watch a longer run."
    return "This run shows nothing to change."
