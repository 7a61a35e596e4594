"""A model of copies to the GPU, and of when they overlap with its computation."""

from loaderlab import draw
from loaderlab.draw import Kind, Lane, Span
from loaderlab.lessons.pinning.model_gpu import BLOCKED, COMPUTE, LAUNCH, LAUNCH_MS

NOBODY, THE_LOOP, THE_THREAD = PINNERS = ("nobody", "the loop", "the pinning thread")
STEPS = 5

STAGE = Kind("driver copies to its staging area", draw.ORANGE, "low", "s")
PIN = Kind("loop pins the batch", draw.ORANGE, "block", "p")
COPY = Kind("copy to the GPU", draw.PINK, "block", "c")


def model_transfers(
    pinned_by: str, non_blocking: bool, side_stream: bool, item: bool, copy: float, compute: float
) -> list[Lane]:
    """The loop, the copy engine and the GPU's cores. Times are in seconds.

    A step needs its batch. A copy waits for the step before it, unless it is pinned and has a
    stream of its own. Pageable memory is staged once the stream is empty, which CUDA allows.
    """
    loop: list[Span] = []
    copies: list[Span] = []
    cores: list[Span] = []
    now = copied = computed = 0.0

    def spend(until: float, kind: Kind) -> None:
        nonlocal now
        if until > now + 1e-9:
            loop.append(Span(now, until, kind))
            now = until

    for number in range(STEPS):
        if pinned_by == THE_LOOP:
            spend(now + copy, PIN)
        elif pinned_by == NOBODY:
            spend(computed, BLOCKED)
            spend(now + copy / 2, STAGE)
        start = max(now, copied if side_stream else computed)
        copied = start + copy
        copies.append(Span(start, copied, COPY, str(number)))
        if not non_blocking:
            spend(copied, BLOCKED)
        began = max(now, copied, computed)
        computed = began + compute
        cores.append(Span(began, computed, COMPUTE, str(number)))
        spend(now + LAUNCH_MS / 1000, LAUNCH)
        if item:
            spend(computed, BLOCKED)
    return [Lane("Python loop", loop), Lane("copy engine", copies), Lane("GPU cores", cores)]


def draw_transfers(
    pinned_by: str, non_blocking: bool, side_stream: bool, item: bool, copy_ms: int, compute_ms: int
) -> draw.Picture:
    """The switches do not change the axis, so their pictures can be compared."""
    times = copy_ms / 1000, compute_ms / 1000
    actors = model_transfers(pinned_by, non_blocking, side_stream, item, *times)
    slowest = model_transfers(THE_LOOP, False, False, True, *times)[-1].spans[-1].end
    whole = actors[-1].spans[-1].end
    busy = STEPS * times[1] / whole
    return draw.picture(
        f"{STEPS} steps take {draw.duration(whole)}, and the GPU computes for {busy:.0%} of that",
        draw.lanes(actors, window=(0, slowest)),
        note="Assumed: pinning takes as long as the copy to the GPU, and staging half as long.",
        model=True,
    )


def explore_transfers() -> draw.Explorer:
    return draw.explore(
        draw_transfers,
        pinned_by=draw.Choice(THE_THREAD, PINNERS, label="pinned by"),
        non_blocking=True,
        side_stream=False,
        item=draw.Choice(False, (False, True), label="loss.item() in each step"),
        copy_ms=draw.Slider(6, 1, 20, label="copy (ms)"),
        compute_ms=draw.Slider(10, 2, 40, label="compute (ms)"),
    )
