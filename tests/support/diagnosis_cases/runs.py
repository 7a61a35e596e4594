"""Faults of a whole run: between ranks, across a resume, between the splits, and in the values."""

import os
import random
import warnings
from collections import UserDict
from itertools import islice
from types import SimpleNamespace

import numpy as np
import torch
import torch.distributed as dist
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, DistributedSampler, Subset, WeightedRandomSampler

from diagnosis_cases import Flow, Made, broken, healthy, loader, mine, share


def vector(i):
    return torch.rand(6, generator=torch.Generator().manual_seed(i))


def jittered(i):
    return vector(i) + torch.rand(6) / 10


def set_epoch(loader, epoch):
    loader.sampler.set_epoch(epoch)


# Ranks


def place():
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


@broken("ranks-overlap", level="risk", ranks=2)
def random_windows_whatever_the_index(_):
    text = torch.rand(50_000, generator=torch.Generator().manual_seed(0))
    return loader(Made(lambda _: text[random.randrange(49_000) :][:16]), 0)


@broken("ranks-overlap", ranks=2)
def stream_split_by_worker_only(_):
    return loader(Flow(lambda: ({"id": i, "x": jittered(i)} for i in mine(range(48)))))


@broken("ranks-overlap", ranks=2, before_epoch=set_epoch)
def shuffled_on_each_rank_before_the_sampler(_):
    rows = [vector(i) for i in range(64)]
    random.shuffle(rows)
    return loader(rows, 0, sampler=DistributedSampler(rows))


@broken("ranks-overlap", "validation", level="note", ranks=2, before_epoch=set_epoch)
def every_rank_validates_everything(_):
    data = Made(vector, 32)
    return loader(data, 0, sampler=DistributedSampler(data)), loader(
        [vector(99 + i) for i in range(8)], 0
    )


@healthy(ranks=2)
def each_rank_has_its_own_rows(_):
    rank, _ = place()
    return loader(Made(lambda i: {"id": i, "x": jittered(100 * rank + i)}), 0, shuffle=True)


@healthy(ranks=2)
def each_rank_draws_with_replacement(_):
    return loader(Made(vector, 64), 0, sampler=WeightedRandomSampler(torch.ones(64), 64))


@healthy(ranks=3, before_epoch=set_epoch)
def padded_to_equal_shares(_):
    data = Made(vector, 31)
    return loader(data, 0, sampler=DistributedSampler(data))


class EveryOther:
    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        rank, world = place()
        for batch in islice(self.loader, rank, None, world):
            dist.barrier()
            yield batch * 2


@healthy(ranks=2)
def a_wrapper_deals_the_batches(_):
    return EveryOther(loader(Made(vector, 32), 0))


@broken("samples-dropped", ranks=2)
def stream_split_twice(_):
    rank, world = place()
    return loader(Flow(lambda: map(vector, range(64)[rank::world][rank::world])), 0)


@broken("samples-dropped", ranks=2, before_epoch=set_epoch)
def the_number_of_ranks_from_an_old_setting(_):
    data = Made(vector, 48)
    return loader(data, 0, sampler=DistributedSampler(data, 4, place()[0]))


@broken("ranks-uneven", ranks=2)
def an_odd_batch_left_over(_):
    rank, world = place()
    return loader(Made(vector, 33), 0, sampler=range(33)[rank::world])


@broken("rng-shared-by-ranks", level="risk", ranks=2)
def one_numpy_seed_for_all(_):
    rank, world = place()
    rng = np.random.default_rng(3)
    return loader(Made(lambda i: vector(i) * rng.random(), 32), 0, sampler=range(32)[rank::world])


# Resuming


class Resumable:
    def __init__(self, size=40, saves_epoch=True, counts_from_start=True, forgets=True):
        self.size, self.epoch, self.start, self.served = size, 0, 0, 0
        self.saves_epoch, self.counts_from_start, self.forgets = (
            saves_epoch,
            counts_from_start,
            forgets,
        )

    def __iter__(self):
        start, self.start = self.start, 0 if self.forgets else self.start
        self.served = start if self.counts_from_start else 0
        for key in random.Random(self.epoch).sample(range(self.size), self.size)[start:]:
            self.served += 1
            yield key
        self.epoch += 1

    def state_dict(self):
        return {"served": self.served, "epoch": self.epoch * self.saves_epoch}

    def load_state_dict(self, state):
        self.start, self.epoch = state["served"], state["epoch"]


@healthy()
def resumes_rightly(_):
    return loader(Made(jittered, 40), 0, sampler=Resumable())


@broken("resume-differs")
def fails_only_in_a_later_epoch(_):
    return loader(Made(jittered, 40), 0, sampler=Resumable(saves_epoch=False))


@broken("resume-differs")
def fails_only_the_second_time(_):
    return loader(Made(vector, 40), 0, sampler=Resumable(counts_from_start=False))


@broken("resume-differs")
def skips_in_every_later_epoch(_):
    return loader(Made(vector, 40), 0, sampler=Resumable(forgets=False))


@broken("resume-differs")
def the_sampler_runs_ahead_of_the_loop(_):
    return loader(Made(vector, 80), sampler=Resumable(80))


class SavesOnlyItsEpoch(DistributedSampler):
    def state_dict(self):
        return {"epoch": self.epoch}

    def load_state_dict(self, state):
        self.set_epoch(state["epoch"])


@broken("resume-differs", level="risk", before_epoch=set_epoch)
def a_state_for_checkpoints_between_epochs(_):
    return loader(data := Made(vector, 40), 0, sampler=SavesOnlyItsEpoch(data, 1, 0))


# Splits


def boxes(first, flip):
    def sample(i):
        found = torch.zeros(0, 4) if i % 4 == 0 else vector(first + i).repeat(2).view(3, 4)
        return {"image": vector(first + i) + flip * torch.rand(6), "boxes": found}

    return Made(sample)


@healthy()
def pictures_without_boxes_in_both_splits(_):
    return tuple(loader(boxes(99 * i, 1 - i), 0, shuffle=not i, collate_fn=list) for i in (0, 1))


@broken("splits-overlap", level="risk")
def different_records_with_equal_values(_):
    data = Made(lambda i: (vector(i if i % 2 else i % 20), i // 20 % 2), 120)
    held = Subset(data, range(80, 120))
    return loader(Subset(data, range(80)), 0, shuffle=True), loader(held, 0)


class Files:
    def __init__(self, folder, augment):
        self.folder, self.names, self.augment = folder, sorted(os.listdir(folder)), augment

    def __len__(self):
        return len(self.names)

    def __getitem__(self, i):
        values = torch.from_numpy(np.load(self.folder / self.names[i]))
        return {"name": self.names[i], "id": i, "x": values + self.augment * torch.rand(6)}


def written(folder, numbers):
    folder.mkdir(exist_ok=True)
    for name, number in enumerate(numbers):
        if not (folder / f"{name:03}.npy").exists():
            np.save(folder / f"{name:03}.npy", vector(number).numpy())
    return folder


def two_folders(folder, held):
    training, validation = written(folder / "a", range(24)), written(folder / "b", held)
    return loader(Files(training, 1), 0, shuffle=True), loader(Files(validation, 0), 0)


@broken("splits-overlap")
def a_file_copied_into_validation(folder):
    return two_folders(folder, [100, 101, 7, 102, 103, 104])


@healthy()
def equal_names_in_two_folders(folder):
    return two_folders(folder, range(100, 108))


class Prefetching:
    """It changes every batch, as timm's prefetcher does."""

    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        return (batch["x"] * 2 for batch in self.loader)


@broken("splits-overlap")
def a_wrapper_changes_the_batches_of_a_copied_file(folder):
    return tuple(map(Prefetching, a_file_copied_into_validation(folder)))


@healthy()
def a_wrapper_changes_the_batches_of_two_folders(folder):
    return tuple(map(Prefetching, equal_names_in_two_folders(folder)))


class KeepsItsSplit:
    def __init__(self, loader, even):
        self.loader, self.even = loader, even

    def __iter__(self):
        return (batch[self.even :: 2] * 2 for batch in self.loader)


@healthy()
def each_wrapper_keeps_its_part_of_one_loader(_):
    return tuple(KeepsItsSplit(loader(Made(vector), 0), even) for even in (0, 1))


class Cuts:
    """A key that describes a whole batch, as in lhotse. Its text does not tell one from another."""

    def __init__(self, numbers, depth):
        self.cuts = [SimpleNamespace(number=number) for number in numbers]
        for _ in range(depth):
            self.cuts = [SimpleNamespace(source=cut) for cut in self.cuts]

    def __repr__(self):
        return f"Cuts of {len(self.cuts)}"


def read_cuts(key):
    cuts = key.cuts
    while hasattr(cuts[0], "source"):
        cuts = [cut.source for cut in cuts]
    return {"x": torch.cat([vector(cut.number) for cut in cuts]), "count": len(cuts)}


def by_cuts(depth, *starts):
    keys = ([Cuts(range(i, i + 2), depth) for i in range(first, first + 16, 2)] for first in starts)
    return tuple(loader(Made(read_cuts), 0, None, sampler=one) for one in keys)


@healthy()
def keys_that_print_alike(_):
    return by_cuts(5, 0, 100)


@healthy()
def keys_too_deep_to_read(_):
    return by_cuts(50, 0, 100)


@broken("splits-overlap")
def a_leak_behind_keys_too_deep_to_read(_):
    return by_cuts(50, 0, 10)


@broken("splits-overlap")
def a_pair_of_loaders_of_another_kind(_):
    class Batches:
        def __init__(self, first):
            self.first = first

        def __iter__(self):
            starts = range(self.first, self.first + 24, 4)
            return (torch.stack([vector(i + j) for j in range(4)]) for i in starts)

    return Batches(0), Batches(20)


def fetched_in_collate(first, numbers):
    """As the loaders for graphs do it."""
    return loader(
        numbers, 0, collate_fn=lambda some: torch.stack([vector(first + i) for i in some])
    )


@healthy()
def ids_that_the_collate_function_looks_up(_):
    return fetched_in_collate(0, range(24)), fetched_in_collate(0, range(24, 32))


@broken("splits-overlap")
def equal_ids_that_the_collate_function_looks_up(_):
    return fetched_in_collate(0, range(24)), fetched_in_collate(0, range(20, 32))


@broken("ranks-overlap", level="risk", ranks=2)
def each_rank_counts_its_own_nodes(_):
    return fetched_in_collate(100 * place()[0], range(24))


@broken("splits-overlap")
def a_small_leak_in_a_large_dataset(_):
    data = Made(lambda i: torch.full((2,), float(i)), 6_000)  # large, for the budgets of the test
    return loader(Subset(data, range(5_003)), 0, 256, shuffle=True), loader(
        Subset(data, range(5_000, 6_000)), 0, 256
    )


@broken("validation-random", "collate_fn", level="risk")
def masked_at_random_in_the_collate_function(_):
    def mask(rows):
        return torch.stack(rows) * (torch.rand(len(rows), 6) > 0.3)

    return loader(Made(vector), 0, shuffle=True), loader(
        Made(lambda i: vector(99 + i)), 0, collate_fn=mask
    )


@healthy()
def shuffled_validation(_):
    held_out = [vector(99 + i) for i in range(24)]
    return loader(Made(jittered), shuffle=True), loader(held_out, shuffle=True)


@broken("classes-differ", "classes", level="risk")
def classes_in_order_of_appearance(_):
    training, validation = Made(vector), Made(lambda i: vector(99 + i))
    training.classes, validation.classes = ["cat", "dog", "owl"], ["dog", "cat", "owl"]
    return loader(Subset(training, range(20)), 0, shuffle=True), loader(validation, 0)


class Animals(Made):
    def __init__(self, species, first):
        self.species, self.first, self.size = species, first, 24

    def __getitem__(self, i):
        return vector(self.first + i), i % len(self.species)


@broken("classes-differ", "species")
def labels_are_positions_in_a_list(_):
    training, validation = Animals(["cat", "dog", "owl"], 0), Animals(["dog", "owl"], 99)
    return loader(training, 0, shuffle=True), loader(validation, 0)


# Order


@broken("poorly-shuffled", "sampler", level="risk")
def sorted_by_a_field_with_any_name(_):
    return loader(Made(lambda i: {"x": vector(i), "valence": i // 16}, 128), 0, 8, drop_last=True)


class FourOfEach:
    def __iter__(self):
        runs = [run for label in range(32) for run in (torch.randperm(8) + 8 * label).chunk(2)]
        for half in (runs[::2], runs[1::2]):
            yield from torch.cat(random.sample(half, len(half))).tolist()


@healthy()
def four_samples_of_each_of_four_classes(_):
    return loader(Made(lambda i: (vector(i), i // 8), 256), 0, 16, sampler=FourOfEach())


@healthy()
def batches_of_like_lengths(_):
    data = Made(lambda i: {"x": torch.full((2 + i // 32,), i), "length": 2 + i // 32}, 128)
    return loader(data, 0, 8, drop_last=True)


@broken("poorly-shuffled", level="note")
def a_long_table_sorted_by_class(_):
    return loader(Made(lambda i: {"x": torch.ones(2), "label": i // 2_400}, 12_000), 0, 32)


@broken("poorly-shuffled", level="risk")
def a_buffer_shorter_than_a_class(_):
    def read():
        for start in range(0, 512, 16):
            yield from ((vector(i), i // 128) for i in random.sample(range(start, start + 16), 16))

    return loader(Flow(read), 0, 16)


class Listing(Files):
    def __init__(self, folder, arrange):
        self.folder, self.augment = folder, 1
        self.names = arrange([path.name for path in folder.glob("*.npy")])


@broken("listing-order", level="risk", factory=True)
def a_split_cut_from_a_listing(folder):
    return loader(Listing(written(folder, range(24)), lambda names: names[:16]), 0, shuffle=True)


@healthy(factory=True)
def the_same_samples_in_another_order(folder):
    return loader(Listing(written(folder, range(24)), list), shuffle=True)


class ShuffledOnce:
    def __init__(self, size, seed=None):
        self.order = list(range(size))
        if seed is not None:
            random.seed(seed)
        random.shuffle(self.order)

    def __iter__(self):
        return iter(self.order)


@broken("order-repeats-each-epoch", level="risk")
def shuffled_once_beside_an_if(_):
    return loader(Made(vector), 0, sampler=ShuffledOnce(24))


class FullBatches:
    def __init__(self, size):
        self.size, self.weights = size, None

    def __iter__(self):
        return (list(range(start, start + 4)) for start in range(0, self.size - 3, 4))


@broken("samples-dropped")
def a_lost_batch_beside_unrelated_weights(_):
    return DataLoader(Made(vector, 26), batch_sampler=FullBatches(26))


class Strided:
    def __init__(self, uses_rank):
        self.rank, self.world_size, self.uses_rank = 1, 2, uses_rank

    def __iter__(self):
        return iter(range(24)[self.rank if self.uses_rank else 0 :: self.world_size])


@broken("ranks-overlap", level="risk")
def a_sampler_ignores_its_rank(_):
    return loader(Made(vector), 0, sampler=Strided(False))


@healthy()
def a_sampler_heeds_its_rank(_):
    return loader(Made(vector), 0, sampler=Strided(True))


# Streams and state


@broken("stream-duplicated")
def every_field_augmented(_):
    def read():
        rng = np.random.default_rng([share()[0], torch.initial_seed()])
        return (vector(i) * rng.random() for i in range(40))

    return loader(Flow(read))


@broken("samples-dropped", "drop_last")
def a_tail_in_each_worker(_):
    return loader(Flow(lambda: map(vector, mine(range(30)))), batch_size=8, drop_last=True)


@broken("samples-dropped", level="risk")
def errors_turned_into_warnings(_):
    def read():
        for i in range(16):
            try:
                yield vector(12 // (i % 4))
            except ZeroDivisionError:
                warnings.warn("skipping a record", stacklevel=1)

    return loader(Flow(read), 0)


@broken("dataset-mutated")
def changed_inside_a_library_container(_):
    rows = [SimpleNamespace(store=UserDict(x=vector(i))) for i in range(24)]

    def read(i):
        rows[i].store["x"] = rows[i].store["x"] * 2
        return rows[i]

    return loader(Made(read), 0, collate_fn=list)


# Values


@broken("not-finite", "dataset[5]['x']")
def the_logarithm_of_zero(_):
    return loader(Made(lambda i: {"x": (vector(i) * (i != 5)).log(), "y": 1}), shuffle=True)


@broken("not-finite", level="note")
def missing_targets(_):
    return loader(Made(lambda i: torch.tensor([i, torch.nan])), 0)


@broken("value-range", level="note")
def scaled_twice_then_normalised(_):
    return loader(Made(lambda i: (vector(i).repeat(48)[:192].view(8, 8, 3) / 255 - 0.5) / 0.25), 0)


def padded(rows, width=0, ignore=False):
    ids = pad_sequence([*rows, torch.zeros(width, dtype=torch.long)], batch_first=True)[:-1]
    labels = ids.masked_fill(ids == 0, -100) if ignore else ids
    return {"input_ids": ids, "attention_mask": ids != 0, "labels": labels}


def tokens(i):
    return torch.arange(1, 4 + i % 9)


@broken("padding-in-labels", level="risk")
def labels_are_the_ids(_):
    return loader(Made(tokens), collate_fn=padded)


@broken("mostly-padding", level="note")
def padded_to_the_limit(_):
    return loader(Made(tokens), 0, collate_fn=lambda rows: padded(rows, 128, ignore=True))


class Normalising:
    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        return (batch / batch.std(1, keepdim=True) for batch in self.loader)


@broken("not-finite")
def a_wrapper_divides_by_zero(_):
    return Normalising(loader(Made(lambda i: vector(i) * (i != 5))))


class FillsItsSampler(DataLoader):
    def __iter__(self):
        self.sampler[:] = torch.randperm(len(self.dataset)).tolist()
        return super().__iter__()


@healthy()
def a_subclass_fills_its_sampler(_):
    return FillsItsSampler(Made(vector), 4, sampler=[])


class Doubles(DataLoader):
    def __iter__(self):
        for batch in super().__iter__():
            yield batch * 2


@broken("rng-shared-by-workers", "rng")
def a_fault_under_a_subclass_that_changes_the_batches(_):
    rng = random.Random(0)
    data = Made(lambda i: vector(i) + rng.random())
    return Doubles(data, 4, num_workers=2, multiprocessing_context="fork")


@broken(
    "poorly-shuffled", level="risk", label=lambda sample: f"a photo of class number {sample[1]}"
)
def sorted_by_a_long_label(_):
    return loader(Made(lambda i: (vector(i), i // 32), 128), 0, 8, drop_last=True)


def every_core(_):
    torch.set_num_threads(max(2, os.cpu_count()))


@broken("threads-oversubscribed", level="note")
def each_worker_takes_every_core(_):
    return loader(Made(int), worker_init_fn=every_core)


def pictures(seed, transform):
    pixels = torch.rand(32, 3, 8, 8, generator=torch.Generator().manual_seed(seed))
    return loader(Made(lambda i: (transform(pixels[i]), i % 2), 32), 0, shuffle=not seed)


@broken("range-differs", "batch[0]", level="risk")
def normalised_only_in_training(_):
    return pictures(0, lambda x: (x - 0.45) / 0.225), pictures(1, lambda x: x)


@healthy()
def brighter_and_noisier_in_training(_):
    def augment(x):
        return x * random.uniform(0.6, 1.4) + 0.1 * torch.randn_like(x)

    return pictures(0, augment), pictures(1, lambda x: x)


class OneShot(Made):
    def __init__(self, first, noise):
        self.x, self.y = torch.stack([vector(first + i) for i in range(24)]), torch.eye(24)
        self.size, self.noise = 24, noise

    def __getitem__(self, i):
        return self.x[i] + self.noise * torch.rand_like(self.x[i]), self.y[i]


@healthy()
def one_hot_labels_that_each_split_has_once(_):
    return loader(OneShot(0, 0.1), 0, shuffle=True), loader(OneShot(100, 0), 0)


class Words(Made):
    def __init__(self, first, size, noise):
        self.images = [vector(first + i).repeat(20) for i in range(size)]
        words = torch.randint(60, (300, 32), generator=torch.Generator().manual_seed(0))
        self.words = words[
            torch.randint(300, (size,), generator=torch.Generator().manual_seed(size))
        ]
        self.size, self.noise = size, noise

    def __getitem__(self, i):
        return self.images[i] + self.noise * torch.rand_like(self.images[i]), self.words[i]


@broken("splits-overlap", level="risk")
def different_pictures_of_equal_words(_):
    return loader(Words(0, 200, 0.1), 0, shuffle=True), loader(Words(1000, 60, 0), 0)


@broken("range-differs", "batch[i][0]", level="risk")
def unscaled_in_batches_that_are_lists_of_samples(_):
    def split(scale):
        images = torch.rand(32, 3, 8, 8) * scale
        return [(image, i % 2) for i, image in enumerate(images)]

    return tuple(loader(split(s), 0, 8, shuffle=s == 1, collate_fn=list) for s in (1, 255))
