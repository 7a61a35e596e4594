"""Draw a report, for a notebook and for a terminal."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from loaderlab import draw
from loaderlab.findings.finding import LEVELS, Finding
from loaderlab.lesson_links import pointer
from loaderlab.sandbox.records import THE_REST, Assumed, Unchecked

_COLOURS = {"fault": draw.RED, "risk": draw.ORANGE, "note": draw.SKY}
_WIDTH = 96


def draw_report(
    status: str,
    findings: Sequence[Finding],
    not_checked: Sequence[Unchecked],
    read: int,
    total: int | None,
    watched: bool,
) -> draw.Picture:
    levels = Counter(finding.level for finding in findings)
    counts = [draw.count(levels[level], level) for level in LEVELS if levels[level]]
    if status != "fault":
        partly = any(gap.what == THE_REST for gap in not_checked)
        clean = f"no fault found in the {read:,} samples read" if partly else "no fault found"
        counts.insert(0, clean if status == "clean" else status)
    lines = [
        describe_amount(read, total, watched),
        *(describe_gap(gap) for gap in not_checked if not isinstance(gap, Assumed)),
    ]
    if assumed := [gap.what for gap in not_checked if isinstance(gap, Assumed)]:
        lines.append(f"Not checked{' either' * bool(lines[1:])}: {'; '.join(assumed)}.")
    footer = draw.element(
        *(draw.element(draw.muted(draw.prose(line)), text=_wrapped(line, "")) for line in lines),
        joiner="\n",
    )
    footer = draw.element(footer, text=("\n" if findings else "") + footer.text)
    return draw.picture(f"Diagnosis: {', '.join(counts)}", *map(draw_finding, findings), footer)


def describe_amount(read: int, total: int | None, watched: bool) -> str:
    amount = draw.count(read, "sample")
    if total and read <= total:
        amount = f"{read:,} of {draw.count(total, 'sample')}"
    return f"Took fingerprints of {amount} served." if watched else f"Read {amount}."


def describe_gap(gap: Unchecked) -> str:
    return f"Not checked: {gap.what}. {gap.why}"


def draw_finding(finding: Finding) -> draw.Piece:
    colour = _COLOURS[finding.level]
    badge = draw.element(
        finding.level.upper(),
        tag="span",
        style=f"background-color:{colour.css(0.35)};border-radius:3px;padding:1px 7px;"
        "font-size:11px;font-weight:bold",
    )
    fix = draw.element(
        draw.code(finding.fix),
        style=f"background-color:{draw.GREY.css(0.13)};border-radius:4px;padding:6px 10px;"
        "font-size:12px",
        text=textwrap.indent(finding.fix, " " * 6),
    )
    lesson = pointer(finding.lesson)
    card = draw.notice(
        draw.element(badge, " ", draw.bold(finding.code), " at ", draw.code(finding.where)),
        draw.element(draw.prose(finding.evidence), text=_wrapped(finding.evidence, "  ")),
        fix,
        draw.element(draw.muted(lesson), text=f"  {lesson}"),
        colour=colour,
    )
    return draw.element(card, text="\n" + card.text)


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent="  ", break_on_hyphens=False
    )
