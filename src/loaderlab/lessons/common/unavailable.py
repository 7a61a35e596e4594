"""Let a lesson go on where the system cannot, or will not, run an experiment on pages."""

from collections.abc import Iterator
from contextlib import contextmanager

from loaderlab import draw
from loaderlab.memory.pages import Unavailable


@contextmanager
def where_possible() -> Iterator[None]:
    """If this system cannot run the block, say why and let the lesson go on."""
    from IPython.display import display

    try:
        yield
    except Unavailable as reason:
        display(draw.notice(draw.bold("Not possible on this machine."), str(reason)))
