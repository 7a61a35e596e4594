"""``layout``: a snapshot of how tensors lie in memory, which draws itself."""

from dataclasses import dataclass

import torch

from loaderlab import draw
from loaderlab.tensors.geometry import Offsets
from loaderlab.tensors.layout_picture import draw_blocks
from loaderlab.tensors.reading import open_source
from loaderlab.tensors.sampling import Block, sample_blocks

MAX_TENSORS = 32


@dataclass(frozen=True, repr=False)
class Layout(draw.Displayable):
    """What ``layout`` saw. It keeps no tensor alive, and later changes do not alter it."""

    _blocks: tuple[Block, ...]
    _addresses: bool

    @property
    def offsets(self) -> Offsets:
        """For one tensor: each element's distance in bytes from the first, in row-major order."""
        samples = [sample for block in self._blocks for sample in block.samples]
        if len(samples) > 1:
            raise ValueError(
                f"offsets describes one tensor, and this layout has {len(samples)}. "
                "Call layout on the one you mean."
            )
        return Offsets(samples[0].geometry)

    @property
    def sharing(self) -> list[list[str]]:
        """The tensors' names, in one list for each storage."""
        return [[sample.name for sample in block.samples] for block in self._blocks]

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
    sources = {name: open_source(data) for name, data in (given | named).items()}
    return Layout(sample_blocks(sources), addresses)
