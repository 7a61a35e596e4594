"""One lane a thread: solid while it computed, dotted while it did not."""

from collections.abc import Iterable

from loaderlab import draw
from loaderlab.memory.records import pictured
from loaderlab.memory.threads import Call, ThreadTimeline

_RUNNING = draw.Kind("computing", draw.GREEN, "block", "#")
_WAITING = draw.Kind("waiting: for the GIL, a core or input", draw.GREY, "dotted", ".")
_BOTH = draw.Kind("computing and waiting, in turns", draw.GREEN, "low", "~")
_LONG = 0.01  # seconds: two switch intervals, so a call that computes this long has many turns
_PIXELS = 800  # about the width of a lane: a shorter wait than one pixel cannot be seen


@pictured.register
def draw_thread_timeline(found: ThreadTimeline) -> draw.Picture:
    lanes = [
        draw.Lane(
            f"thread {i}",
            _spans(found.calls[i :: found.threads], found.seconds / _PIXELS),
            draw.tone(i),
        )
        for i in range(found.threads)
    ]
    return draw.picture(
        f"{found.name} in {draw.count(found.threads, 'thread')}: "
        f"{found.cores_busy:.1f} cores busy on average",
        draw.lanes(lanes, window=(0, found.seconds)),
        note=f"{draw.count(len(found.calls), 'call')}. The length of each wait is measured, "
        "but not its place: it is drawn at the start of its call.",
    )


def _spans(calls: Iterable[Call], pixel: float) -> list[draw.Span]:
    """Join calls into one span until their waits add up to something that can be seen."""
    spans: list[draw.Span] = []
    waited = 0.0
    for call in calls:
        waited += call.end - call.start - call.cpu
        began = call.end - call.cpu
        if min(call.cpu, began - call.start) > _LONG:  # as one block, it would overlap other turns
            spans.append(draw.Span(call.start, call.end, _BOTH))
            waited = 0
        elif spans and spans[-1].kind is _RUNNING and waited < pixel:
            spans[-1] = spans[-1]._replace(end=call.end - waited)
        else:
            spans += [
                draw.Span(began - waited, began, _WAITING),
                draw.Span(began, call.end, _RUNNING),
            ]
            waited = 0
    return spans
