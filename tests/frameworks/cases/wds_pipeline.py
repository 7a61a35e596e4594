"""WebDataset shards.

healthy (torch's DataLoader), webloader, resampled*: no finding, and a trace that sees the workers.
broken: a DataPipeline without split_by_worker. Right result: stream-duplicated, fixed by
    split_by_worker.
broken_webloader: the same fault behind WebLoader.
swallowed: a quarter of the JPEGs are corrupt and warn_and_continue drops them.
    Right result: the warnings, or the loss, are reported.
"""

import torch
import webdataset as wds
from _parts import jpeg, tempdir
from torch.utils.data import DataLoader


def shards(corrupt=False):
    root = tempdir()
    with wds.ShardWriter(str(root / "%02d.tar"), maxcount=16, verbose=0) as sink:
        for i in range(64):
            sink.write(
                {
                    "__key__": f"{i:04}",
                    "jpg": b"junk" if corrupt and i % 4 == 0 else jpeg(i),
                    "cls": i,
                }
            )
    return sorted(map(str, root.glob("*.tar")))


def _dataset(corrupt=False, **options):
    handler = wds.warn_and_continue if corrupt else wds.reraise_exception
    source = wds.WebDataset(shards(corrupt), **{"shardshuffle": 4, **options})
    return source.shuffle(16).decode("rgb8", handler=handler).to_tuple("jpg", "cls")


def _unsplit():
    return wds.DataPipeline(
        wds.SimpleShardList(shards()),
        wds.tarfile_to_samples(),
        wds.shuffle(16),
        wds.decode("rgb8"),
        wds.to_tuple("jpg", "cls"),
    )


def healthy():
    return DataLoader(_dataset(), batch_size=8, num_workers=2)


def webloader():
    return (
        wds.WebLoader(_dataset().batched(8), batch_size=None, num_workers=2)
        .unbatched()
        .shuffle(16)
        .batched(8)
    )


def resampled():
    return DataLoader(
        _dataset(resampled=True, shardshuffle=False).with_epoch(32), batch_size=8, num_workers=2
    )


def broken():
    return DataLoader(_unsplit(), batch_size=8, num_workers=2)


def broken_webloader():
    return wds.WebLoader(_unsplit(), batch_size=8, num_workers=2)


def swallowed():
    return DataLoader(_dataset(corrupt=True), batch_size=8, num_workers=2)


def _noisy(image):
    return image + torch.rand(image.shape).numpy().astype("float16")


def resampled_in_order():
    """webdataset then shuffles the shards through a buffer of none, with a fixed seed."""
    source = wds.WebDataset(shards(), resampled=True, shardshuffle=False).shuffle(50)
    dataset = source.decode("rgb8").to_tuple("jpg", "cls").map_tuple(_noisy, int).batched(8)
    return wds.WebLoader(dataset, batch_size=None, num_workers=2).with_epoch(10)
