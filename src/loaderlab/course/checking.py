"""Run an exercise's checker on the learner's answer, and say how it went."""

import inspect
import random
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, TypeVar

from loaderlab import draw
from loaderlab.course import catalog, verdicts, waiting
from loaderlab.course.errors import WORKER_TRACEBACK, describe
from loaderlab.course.importable import MODULE_PREFIX
from loaderlab.course.retired import RETIRED

T = TypeVar("T")
Status = Literal["not tried", "wrong", "passed", "not checked"]

LOOKS = {
    "not tried": ("○ Not tried.", draw.GREY),
    "wrong": ("✗ Not yet.", draw.RED),
    "passed": ("✓ Passed.", draw.GREEN),
    "not checked": ("! Not checked.", draw.ORANGE),
}
_MISSING = object()
# When none of the learner's code was running, these come from the machine or from our own code.
_OUR_ERRORS = (OSError, ImportError, NameError, MemoryError)


class NotYet(Exception):
    """Raised by a checker: the input tried, what came out, and the likely misconception."""


@dataclass(frozen=True, repr=False)
class Verdict(draw.Displayable):
    exercise: str
    status: Status
    message: str

    def picture(self) -> draw.Picture:
        heading, colour = LOOKS[self.status]
        line = draw.element(draw.bold(heading), " ", draw.prose(self.message))
        return draw.notice(line, colour=colour)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        # The metadata is saved with the notebook, so a verdict can be read without running it.
        saved = {"loaderlab": {"format": 1, "exercise": self.exercise, "status": self.status}}
        return super()._repr_mimebundle_(), saved


def check(exercise: str, answer: Any = _MISSING) -> Verdict:
    """Check the function or class named ``exercise`` in your notebook, or else ``answer``.

    Whatever the answer does, the result is a verdict and not an exception.

    >>> check("first_loader", lambda samples, batch_size: samples).status
    'wrong'
    """
    if exercise in RETIRED:
        message = f"This exercise has left lesson {RETIRED[exercise]}. `loaderlab start` gives "
        return Verdict(exercise, "not checked", message + "you the newest lesson.")
    checker = catalog.find("checkers", f"check_{exercise}")
    if checker is None:
        raise ValueError(f"The course has no exercise named {exercise!r}.")
    if answer is _MISSING:
        answer = inspect.stack(context=0)[1].frame.f_globals.get(exercise, _MISSING)
    if answer is _MISSING:
        message = f"`{exercise}` is not defined. Run the exercise cell, and keep that name."
        return Verdict(exercise, "not tried", message)
    # The stored lessons hold stubs, and their outputs must not depend on the machine's speed.
    with nullcontext() if _has_stub(answer) else waiting.showing_progress():
        status, message = _judge(exercise, checker, answer)
    try:
        verdicts.remember(exercise, status)
    except (OSError, ValueError) as error:
        message += f" (This verdict is only in the notebook: {error})"
    return Verdict(exercise, status, message)


def _judge(exercise: str, checker: Any, answer: Any) -> tuple[Status, str]:
    try:
        with _seeded(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This DataLoader will create")  # few cores
            return "passed", checker(answer)
    except NotYet as feedback:
        return "wrong", str(feedback)
    except (Exception, SystemExit) as error:
        if _is_stub(error):
            *_, (frame, _) = traceback.walk_tb(error.__traceback__)
            other = frame.f_code.co_qualname.partition(".")[0]
            if other != exercise and catalog.find("checkers", f"check_{other}"):
                return "wrong", f"Your code uses `{other}`, which still has its `raise` line."
            advice = f"Write `{exercise}` in the cell above, run it, then run this cell again."
            return "not tried", advice
        if _came_from_the_learner(error):
            return "wrong", f"Your code raised `{_last_line(error)}`."
        return "not checked", (
            f"The check itself failed with `{_last_line(error)}`. That is our fault or this "
            "machine's, and it does not mean that your answer is wrong."
        )


@contextmanager
def trying(what: str, hints: dict[type[BaseException], str] | None = None) -> Iterator[None]:
    """Turn an exception from the learner's code into feedback that says ``what`` was tried.

    Only the use of the answer belongs in the block: an error outside it is the checker's own.
    ``hints`` adds a sentence for the exceptions that point to a known misconception.
    """
    waiting.say(what)
    try:
        yield
    except NotYet:
        raise
    except (Exception, SystemExit) as error:
        if _is_stub(error) or (
            isinstance(error, _OUR_ERRORS) and not _came_from_the_learner(error)
        ):
            raise
        hint = next((text for kind, text in (hints or {}).items() if isinstance(error, kind)), "")
        # A worker's error holds the loader's iterator in a cycle. Let go, so its workers stop.
        traceback.clear_frames(error.__traceback__)
        raise NotYet(f"{what} raised `{_last_line(error)}`. {hint}".strip()) from None


def _came_from_the_learner(error: BaseException) -> bool:
    """Whether a cell's code was running, here or in a worker. Our caller's cell does not count."""
    modules = (f.f_globals.get("__name__", "") for f, _ in traceback.walk_tb(error.__traceback__))
    in_a_cell = any(name == "__main__" or name.startswith(MODULE_PREFIX) for name in modules)
    return in_a_cell or WORKER_TRACEBACK in str(error)


def _last_line(error: BaseException) -> str:
    return describe(error).splitlines()[-1].replace("`", "'")[:300]


def _is_stub(error: BaseException) -> bool:
    """A stub raises NotImplementedError bare. Torch gives its own a message: those are mistakes."""
    return isinstance(error, NotImplementedError) and _last_line(error) == "NotImplementedError"


def _has_stub(answer: Any) -> bool:
    functions = vars(answer).values() if isinstance(answer, type) else [answer]
    codes = (function.__code__ for function in functions if inspect.isfunction(function))
    return any("NotImplementedError" in code.co_names for code in codes)


def take(items: Iterable[T], what: str, limit: int = 10_000) -> list[T]:
    """``list(items)`` that gives feedback, where a plain list would fill the memory."""
    taken = list(islice(items, limit + 1))
    if len(taken) > limit:
        raise NotYet(f"{what} was still going after {limit:,} items. What should make it stop?")
    return taken


@contextmanager
def _seeded() -> Iterator[None]:
    """Seed the global generators, so that a verdict repeats. Then put them back as they were."""
    import numpy as np  # here, so that the command line can copy lessons without loading torch
    import torch

    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    try:
        random.seed(0)
        np.random.seed(0)
        torch.default_generator.manual_seed(0)
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])
