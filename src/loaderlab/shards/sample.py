"""The dict that holds one sample."""

from collections import OrderedDict
from typing import Any, NoReturn, SupportsIndex


class Sample(dict[str, Any]):
    """A dict that explains a missing field, because webdataset's "txt" is ".txt" here.

    >>> Sample({".txt": b"cat"})["txt"]
    Traceback (most recent call last):
    KeyError: "This sample has no field 'txt'. Did you mean '.txt'?"
    """

    __slots__ = ()

    def __missing__(self, field: object) -> NoReturn:
        if isinstance(field, str) and (meant := "." + field.lower().lstrip(".")) in self:
            raise KeyError(f"This sample has no field {field!r}. Did you mean {meant!r}?")
        raise KeyError(field)

    def __copy__(self) -> dict[str, Any]:
        # default_collate copies a sample to make the batch, and torch's pytrees need a plain dict.
        return dict(self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        # torch.save uses protocol 2, and torch.load refuses the classes that it does not know.
        return OrderedDict if int(protocol) <= 2 else Sample, (), None, None, iter(self.items())
