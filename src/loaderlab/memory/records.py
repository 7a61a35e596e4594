"""What every result in this package has in common: it is plain data that can show itself."""

from dataclasses import dataclass, field
from functools import singledispatch

from loaderlab import draw


@dataclass(frozen=True, repr=False)
class Record(draw.Displayable):
    """A finished measurement. It holds numbers and text, and keeps none of your objects alive.

    Where the measurement cannot be made, ``unavailable`` says why and the other fields are empty.
    """

    unavailable: str = field(default="", kw_only=True)

    def picture(self) -> draw.Picture:
        if self.unavailable:
            return draw.notice(f"Not available here: {self.unavailable}")
        return pictured(self)


@singledispatch
def pictured(record: Record) -> draw.Picture:
    """The modules in ``pictures`` register here, so measuring code need not import them."""
    raise TypeError(f"No picture is registered for {type(record).__name__}.")
