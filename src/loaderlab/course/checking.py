"""Run an exercise's checker on the learner's answer, and say how it went."""

import inspect
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, TypeVar

from loaderlab import draw
from loaderlab.course import catalog
from loaderlab.course.errors import describe

T = TypeVar("T")
Status = Literal["not tried", "wrong", "passed"]

_MISSING = object()
_LOOKS = {
    "not tried": ("○ Not tried.", draw.GREY),
    "wrong": ("✗ Not yet.", draw.RED),
    "passed": ("✓ Passed.", draw.GREEN),
}


class NotYet(Exception):
    """Raised by a checker: the input tried, what came out, and the likely misconception."""


@dataclass(frozen=True, repr=False)
class Verdict(draw.Displayable):
    exercise: str
    status: Status
    message: str

    def picture(self) -> draw.Picture:
        heading, colour = _LOOKS[self.status]
        line = draw.element(draw.bold(heading), " ", draw.prose(self.message))
        return draw.notice(line, colour=colour)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        # The metadata is saved with the notebook, so a verdict can be read without running it.
        saved = {"loaderlab": {"format": 1, "exercise": self.exercise, "status": self.status}}
        return super()._repr_mimebundle_(), saved


def check(exercise: str, answer: Any = _MISSING) -> Verdict:
    """Check the function or class named ``exercise`` in your notebook, or else ``answer``.

    Whatever the answer does, the result is a verdict and not an exception.

    >>> check("count_batches", lambda samples, batch_size: samples // batch_size).status
    'wrong'
    """
    checker = catalog.find("checkers", f"check_{exercise}")
    if checker is None:
        raise ValueError(f"The course has no exercise named {exercise!r}.")
    if answer is _MISSING:
        answer = inspect.stack(context=0)[1].frame.f_globals.get(exercise, _MISSING)
    if answer is _MISSING:
        message = f"`{exercise}` is not defined. Run the exercise cell, and keep that name."
        return Verdict(exercise, "not tried", message)
    try:
        with _restoring_random_state(), trying("Checking your answer"):
            return Verdict(exercise, "passed", checker(answer))
    except NotImplementedError:
        message = f"Write `{exercise}` in the cell above, run it, then run this cell again."
        return Verdict(exercise, "not tried", message)
    except NotYet as feedback:
        return Verdict(exercise, "wrong", str(feedback))


@contextmanager
def trying(what: str, hints: dict[type[BaseException], str] | None = None) -> Iterator[None]:
    """Turn an exception from the learner's code into feedback that says ``what`` was tried.

    ``hints`` adds a sentence for the exceptions that point to a known misconception.
    """
    try:
        yield
    except NotYet:
        raise
    except (Exception, SystemExit) as error:
        if _is_stub(error):
            raise
        hint = next((text for kind, text in (hints or {}).items() if isinstance(error, kind)), "")
        last_line = describe(error).splitlines()[-1].replace("`", "'")
        raise NotYet(f"{what} raised `{last_line[:300]}`. {hint}".strip()) from None


def _is_stub(error: BaseException) -> bool:
    """A stub raises NotImplementedError bare. Torch gives its own a message: those are mistakes."""
    if not isinstance(error, NotImplementedError):
        return False
    return describe(error).splitlines()[-1] == "NotImplementedError"


def take(items: Iterable[T], what: str, limit: int = 10_000) -> list[T]:
    """``list(items)`` that gives feedback, where a plain list would fill the memory."""
    taken = list(islice(items, limit + 1))
    if len(taken) > limit:
        raise NotYet(f"{what} was still going after {limit:,} items. What should make it stop?")
    return taken


@contextmanager
def _restoring_random_state() -> Iterator[None]:
    """Put the global generators back, so that a check never changes the cells after it."""
    import numpy as np  # here, so that the command line can copy lessons without loading torch
    import torch

    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])
