"""Show an error that a lesson provokes on purpose, without stopping Run All."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from loaderlab import draw

NO_ERROR = "This block ran without an error. As the lesson wrote it, it raises"
WORKER_TRACEBACK = "Original Traceback"  # how torch begins to quote an error from a worker


def describe(error: BaseException) -> str:
    """The error's type and message. Of a worker's traceback, only the last line is kept.

    >>> describe(KeyError(0))
    'KeyError: 0'
    """
    message = str(error).strip()
    if WORKER_TRACEBACK in message:
        heading, *lines = message.splitlines()
        last_frame = max(
            (i for i, line in enumerate(lines) if line.startswith("  File")), default=0
        )
        cause = next((line for line in lines[last_frame:] if not line.startswith(" ")), "")
        message = f"{heading}\n{cause}"
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


@contextmanager
def raises(
    expected: type[BaseException] | tuple[type[BaseException], ...], match: str = ""
) -> Iterator[None]:
    """Run a block that is meant to fail with ``expected``, and show the error.

    The message must contain the regular expression ``match``. Any other error passes through.
    If the block does not fail, perhaps because you mended it, a note says so.
    """
    from IPython.display import display

    try:
        yield
    except expected as error:
        if not re.search(match, str(error)):
            raise
        display(draw.notice(draw.code(describe(error)), colour=draw.ORANGE))
        # The traceback holds the loader's iterator in a cycle. Let go, so its workers stop now.
        traceback.clear_frames(error.__traceback__)
    else:
        kinds = expected if isinstance(expected, tuple) else (expected,)
        names = " or ".join(f"`{kind.__name__}`" for kind in kinds)
        display(draw.notice(draw.prose(f"{NO_ERROR} {names}.")))
