"""What ``tune`` found, and what will change if the user follows it."""

from dataclasses import dataclass
from typing import Any

from loaderlab import draw
from loaderlab.tuning.copies import Settings
from loaderlab.tuning.search import EQUAL, NO_WORKERS, Search, describe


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
        reasons = "\n".join(f"With {describe(s)}: {why}" for s, why in search.failures.items())
        raise RuntimeError(f"tune could not run this loader.\n{reasons or search.limits[0]}")
    best, inner = search.best(), search.original.inner

    def arguments(settings: Settings) -> dict[str, Any]:
        chosen = settings.arguments()
        if not search.device:
            del chosen["pin_memory"]
        if not settings.workers:  # torch refuses these without workers
            needless = {"multiprocessing_context": None, "timeout": 0}
            chosen |= {name: off for name, off in needless.items() if getattr(inner, name)}
        return chosen

    trials = [
        {"settings": arguments(s), "batches_per_second": 1 / time, "memory": search.memory(s)}
        for s, time in times.items()
    ]
    notes = [*_consequences(search, best), *_limits(search, timed_step)]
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


def _now(search: Search) -> Settings:
    now = search.original.settings
    return now._replace(pinned=now.pinned and bool(search.device)) if now.workers else NO_WORKERS


def _table(search: Search, times: dict[Settings, float], best: Settings) -> draw.Piece:
    rows: list[tuple[Any, ...]] = []
    for settings, time in times.items():
        share, rate = min(times.values()) / time, 1 / time
        fill = (draw.GREEN if settings == best else draw.BLUE).css(0.75)
        bar = draw.element(
            style=f"width:{140 * share:.0f}px;height:14px;background-color:{fill}",
            text="#" * round(20 * share),
        )
        marks = ["chosen"] * (settings == best) + ["yours"] * (settings == _now(search))
        rows.append(
            (
                str(settings.workers),
                str(settings.prefetch or ""),
                "yes" * settings.persistent,
                *["yes" * settings.pinned] * bool(search.device),
                draw.row(bar, f"{rate:,.{0 if rate >= 100 else 1}f}", gap=6),
                draw.size(search.memory(settings)),
                draw.bold(", ".join(marks)),
            )
        )
    names = ["workers", "prefetch", "persistent", *["pinned"] * bool(search.device)]
    return draw.table(rows, header=[*names, "batches a second", "memory", ""])


def _gain(search: Search, times: dict[Settings, float], best: Settings) -> str:
    now = _now(search)
    if now == best:
        return "Your loader has these settings already."
    if now not in times:
        return "Your present settings were not measured."
    if times[now] <= EQUAL * times[best]:
        return "That is as fast as your present settings, and it costs less."
    return f"That is {times[now] / times[best]:.3g} times as fast as your present settings."


def _consequences(search: Search, best: Settings) -> list[str]:
    now, notes = _now(search), []
    if best.workers != now.workers:
        change = f"Going from {draw.count(now.workers, 'worker')} to {best.workers}"
        if search.original.is_stream and max(best.workers, now.workers) > 1:
            notes.append(
                f"{change} changes this stream's order, and which samples share a batch. Each "
                "worker must read only its own part: `loaderlab.diagnose` checks that."
            )
        if NO_WORKERS not in search.trials or search.trials[NO_WORKERS][0].draws:
            notes.append(
                f"{change} changes the random draws of the dataset, since each worker has its own "
                "seed. A run with the same seed will not repeat your earlier runs."
            )
    if best.persistent != now.persistent:
        notes.append(
            "Changing `persistent_workers` changes the random numbers from the second epoch on."
        )
    if best.persistent and not now.persistent:
        notes.append(
            "Persistent workers keep their copy of the dataset. They miss any change that you make "
            "to it between epochs, such as a call to the dataset's `set_epoch`."
        )
    return notes


def _limits(search: Search, timed_step: bool) -> list[str]:
    notes = [
        f"`{describe(settings)}` gave no result. {why.splitlines()[-1].replace('`', chr(39))}"
        for settings, why in search.failures.items()
    ]
    if kind := search.original.left_out:
        notes.append(f"Only the `DataLoader` was measured, without the code of `{kind}` itself.")
    if not timed_step:
        notes.append("This is the loader alone. Pass `step=`: a real loop may need fewer workers.")
    return notes + search.limits
