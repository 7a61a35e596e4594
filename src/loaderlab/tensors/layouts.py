"""``layout``: a snapshot of how tensors are stored in memory, which draws itself."""

from dataclasses import dataclass

import torch

from loaderlab import draw
from loaderlab.tensors.geometry import Offsets
from loaderlab.tensors.layout_picture import draw_blocks
from loaderlab.tensors.reading import reader_for
from loaderlab.tensors.selection import Block, select_blocks

MAX_TENSORS = 32  # more is too long to read, and probably a tensor unpacked by mistake


@dataclass(frozen=True, repr=False)
class Layout(draw.Displayable):
    """The result of ``layout``. It holds no tensor, and does not change when a tensor does."""

    _blocks: tuple[Block, ...]
    _addresses: bool

    @property
    def offsets(self) -> Offsets:
        """For one tensor: each element's distance in bytes from the first, in row-major order."""
        grids = [grid for block in self._blocks for grid in block.grids]
        if len(grids) > 1:
            raise ValueError(
                f"offsets describes one tensor, and this layout has {len(grids)}. "
                "Call layout with only that tensor."
            )
        return Offsets(grids[0].geometry)

    @property
    def sharing(self) -> list[list[str]]:
        """The tensors' names, in one list for each storage."""
        return [[grid.name for grid in block.grids] for block in self._blocks]

    def picture(self) -> draw.Picture:
        return draw_blocks(self._blocks, addresses=self._addresses)


def layout(*tensors: object, addresses: bool = True, **named: object) -> Layout:
    """Draw torch tensors or NumPy arrays over the storage that they read.

    Pass a tensor by keyword to give it a name. ``addresses=False`` leaves out the absolute
    addresses, so that the picture is the same on every run.

    >>> m = torch.arange(6.0).view(2, 3)
    >>> layout(m.t()).offsets
    [0, 12, 4, 16, 8, 20]
    >>> layout(m=m, row=m[1], copy=m.clone()).sharing
    [['m', 'row'], ['copy']]
    """
    if not isinstance(addresses, bool):
        raise TypeError("addresses is True or False. Give your tensor another name.")
    total = len(tensors) + len(named)
    if not 1 <= total <= MAX_TENSORS:
        raise ValueError(f"layout draws 1 to {MAX_TENSORS} tensors, and was given {total}.")
    given = {}
    for number, tensor in enumerate(tensors):
        name = "tensor" if isinstance(tensor, torch.Tensor) else "array"
        name += f" {number}" if total > 1 else ""
        while name in named:
            name += "'"
        given[name] = tensor
    readers = {name: reader_for(data) for name, data in (given | named).items()}
    return Layout(select_blocks(readers), addresses)
