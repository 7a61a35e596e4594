"""What ``tune`` found, and what will change if the user follows it."""

from dataclasses import dataclass
from typing import Any

from loaderlab import draw
from loaderlab.tuning.copies import Settings
from loaderlab.tuning.search import EQUAL, Search, describe

MAX_OBJECTIONS = 2  # more would say the same with other numbers


@dataclass(frozen=True, repr=False)
class Tuned(draw.Displayable):
    settings: dict[str, Any]  # arguments for DataLoader
    trials: list[dict[str, Any]]  # each has "settings", "batches_per_second" and "memory"
    notes: list[str]
    _picture: draw.Picture

    def picture(self) -> draw.Picture:
        return self._picture


def conclude(search: Search, timed_step: bool) -> Tuned:
    times = dict(sorted(search.times().items()))
    if not times:
        raise search.failure()
    best, inner = search.best(), search.original.inner

    def arguments(settings: Settings) -> dict[str, Any]:
        chosen = settings.arguments(search.original.persistent)
        if not search.pins:
            del chosen["pin_memory"]
        if not settings.workers:  # torch refuses these without workers
            needless = {"multiprocessing_context": None, "timeout": 0}
            chosen |= {name: off for name, off in needless.items() if getattr(inner, name)}
        return chosen

    trials = [
        {"settings": arguments(s), "batches_per_second": 1 / time, "memory": search.memory(s)}
        for s, time in times.items()
    ]
    notes = [
        *_consequences(search, best),
        *_not_advised(search, best),
        *_limits(search, timed_step),
    ]
    line = ", ".join(f"{name}={value}" for name, value in arguments(best).items())
    picture = draw.picture(
        "Which settings are fastest?",
        _table(search, times, best),
        draw.stack(draw.bold("Put this in your DataLoader"), draw.code(line)),
        _gain(search, times, best),
        *map(draw.prose, notes),
        note=f"Of settings within {EQUAL - 1:.0%} of the fastest, the cheapest is chosen. Memory "
        "is the workers' own, with a full queue of batches.",
    )
    return Tuned(arguments(best), trials, notes, picture)


def _table(search: Search, times: dict[Settings, float], best: Settings) -> draw.Piece:
    rows: list[tuple[Any, ...]] = []
    for settings, time in times.items():
        share, rate = min(times.values()) / time, 1 / time
        fill = (draw.GREEN if settings == best else draw.BLUE).css(0.75)
        bar = draw.element(
            style=f"width:{60 * share:.0f}px;height:14px;background-color:{fill}",
            text="#" * round(20 * share),
        )
        marks = ["chosen"] * (settings == best) + ["yours"] * (settings == search.now)
        marks += ["not advised"] * bool(search.objections.get(settings.workers))
        rows.append(
            (
                str(settings.workers),
                str(settings.prefetch or ""),
                *["yes" * settings.pinned] * search.pins,
                draw.row(bar, f"{rate:,.{0 if rate >= 100 else 1}f}", gap=6),
                draw.size(search.memory(settings)),
                draw.bold(", ".join(marks)),
            )
        )
    names = ["workers", "prefetch", *["pinned"] * search.pins]
    return draw.table(rows, header=[*names, "batches a second", "memory", ""])


def _gain(search: Search, times: dict[Settings, float], best: Settings) -> str:
    now = search.now
    if now == best:
        return "Your loader has these settings already."
    if now not in times:
        return "Your present settings were not measured."
    if times[now] <= EQUAL * times[best]:
        return f"That is as fast as your present settings{', and it costs less' * (best < now)}."
    return f"That is {times[now] / times[best]:.3g} times as fast as your present settings."


def _consequences(search: Search, best: Settings) -> list[str]:
    now, notes = search.now, list[str]()
    if best.workers == now.workers:
        return notes
    change = f"Going from {draw.count(now.workers, 'worker')} to {best.workers}"
    if search.original.is_stream and max(best.workers, now.workers) > 1:
        notes.append(f"{change} changes this stream's order, and which samples share a batch.")
    if search.bench.draws:
        notes.append(
            f"{change} changes the random draws of the dataset, since each worker has its own "
            "seed. A run with the same seed will not repeat your earlier runs."
        )
    if not now.workers:
        notes.append("If your loop changes the dataset, workers see that only from the next epoch.")
    return notes


def _not_advised(search: Search, best: Settings) -> list[str]:
    """What was faster, with the reason against it, or the condition under which it is safe."""
    times, notes = search.times(), dict[str, str]()
    for settings in sorted(times, key=times.__getitem__):
        if why := search.objections.get(settings.workers):
            notes.setdefault(why, f"`num_workers={settings.workers}` is not advised: {why}.")
    found = list(notes.values())[:MAX_OBJECTIONS]
    if best in times and (gain := times[best] / search.times(persistent=True)[best]) > EQUAL:
        found.append(
            f"`persistent_workers=True` would be {gain:.3g} times as fast. Use it only if nothing "
            "changes the dataset or its transforms: neither your loop between epochs, as with "
            "`set_epoch`, nor reading. Persistent workers keep their own copies."
        )
    return found


def _limits(search: Search, timed_step: bool) -> list[str]:
    notes = [
        f"`{describe(settings)}` gave no result. {why.replace('`', chr(39))}"
        for settings, why in search.failures.items()
    ]
    if not search.original.whole:
        kind = search.original.kind
        notes.append(f"Only the `DataLoader` was measured, without the code of `{kind}` itself.")
    if not timed_step:
        notes.append("This is the loader alone. Pass `step=`: a real loop may need fewer workers.")
    return notes + search.limits
