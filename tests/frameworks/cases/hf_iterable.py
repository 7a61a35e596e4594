"""A Hugging Face IterableDataset with a shuffle buffer.

healthy: the loop calls dataset.set_epoch (pass before_epoch). Right result: no finding.
broken: the same loader, and the loop never calls set_epoch, so each epoch has one order.
    Right result: order-repeats-each-epoch.
one_shard: one shard for two workers, so one worker is idle. Right result: a finding that says so.
persistent: healthy, with persistent workers (datasets shares the epoch through shared memory).
"""

import datasets
from torch.utils.data import DataLoader


def _stream(shards):
    table = datasets.Dataset.from_dict(
        {"id": list(range(128)), "x": [[float(i)] * 4 for i in range(128)]}
    )
    return (
        table.to_iterable_dataset(num_shards=shards)
        .shuffle(seed=42, buffer_size=32)
        .with_format("torch")
    )


def before_epoch(loader, epoch):
    loader.dataset.set_epoch(epoch)


def healthy():
    return DataLoader(_stream(64), batch_size=8, num_workers=2)


def broken():
    return healthy()


def one_shard():
    return DataLoader(_stream(1), batch_size=8, num_workers=2)


def persistent():
    return DataLoader(_stream(64), batch_size=8, num_workers=2, persistent_workers=True)
