"""Random access to the samples in tar files.

In reading order: ``sources`` and ``paths`` find the shards. ``headers`` and ``plain`` walk one, and
``members`` keeps what they find. ``links`` follows links, ``repeats`` deals with repeated names,
``index`` groups the members into samples, ``grouping`` tells whether that was safe, and ``saved``
stores the result. ``shard`` reads a ``sample``, and ``dataset`` joins the shards after ``checks``.
"""

from loaderlab.shards.dataset import TarDataset

__all__ = ["TarDataset"]
