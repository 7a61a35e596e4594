"""Keep our errors away from the user's program, and let the program's own through."""

import functools
import signal
import traceback
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def guarded(
    method: Callable[Concatenate[Any, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Result | None]:
    """For a method whose object has an ``owner``: the follower, which an error of ours ends."""

    @functools.wraps(method)
    def call(self: Any, /, *arguments: Arguments.args, **more: Arguments.kwargs) -> Result | None:
        owner = self.owner
        if not owner.active:
            return None
        with owner.lock:
            try:
                return method(self, *arguments, **more) if owner.active else None
            except Exception as error:
                owner.fail(ours(error))
                return None

    return call


def ours(error: Exception) -> str:
    """Describe an error of ours. A signal handler runs anywhere, so its error is raised again.

    The error's own text is left out, since it might quote a sample.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    codes = {getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers}
    if any(frame.f_code in codes for frame in frames):
        raise error
    cause = f" ({error.strerror})" if isinstance(error, OSError) else ""
    return f"loaderlab met {type(error).__name__}{cause} in {frames[-1].f_code.co_qualname}"
