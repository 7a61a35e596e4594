import copy
import functools
import multiprocessing
import random
import time
from collections import OrderedDict, deque
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch.utils.data import Dataset, Subset, TensorDataset

from diagnosis_cases import Compose, Flow, Made, broken, healthy, loader

ALIASED, MUTATED = "samples-aliased", "dataset-mutated"
IGNORED, LOST, GROWS = "dataset-update-ignored", "worker-state-lost", "worker-memory-grows"


class Stored(Dataset):
    def __init__(self, rows, transform):
        self.rows, self.transform = rows, transform

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, i):
        return self.transform(self.rows[i])


def table(rows=40):
    return np.arange(rows * 6, dtype=np.float32).reshape(rows, 6) + 1


class Into:
    def __init__(self):
        self.out = np.empty(6, dtype=np.float32)

    def __call__(self, row):
        return {"x": np.multiply(row, 2, out=self.out)}


@broken(ALIASED, "dataset.transform.out")
def a_transform_with_an_output_buffer(_):
    return loader(Stored(table(), Into()))


@healthy()
def an_output_buffer_in_batches_of_one(_):
    return loader(Stored(table(), Into()), batch_size=1)


@healthy()
def an_output_buffer_that_is_copied(_):
    return loader(Stored(table(), Compose(Into(), copy.deepcopy)))


def fill(i, sample={}):  # noqa: B006
    sample.update(x=torch.ones(2) * i, y=i)
    return sample


@broken(ALIASED, "<sample>")
def a_mutable_default_argument(_):
    return loader(Made(fill), workers=0)


class Batched(Made):
    def __getitems__(self, keys):
        return [self.make(key) for key in keys]


@broken(ALIASED)
def one_dict_inside_getitems(_):
    return loader(Batched(fill), workers=0)


class Stacker:
    def __init__(self):
        self.out = torch.zeros(4, 6)

    def __call__(self, samples):
        return torch.stack(samples, out=self.out)


@broken(ALIASED, "collate_fn.out")
def a_collate_object_with_one_buffer(_):
    return loader(torch.from_numpy(table()), collate_fn=Stacker())


@healthy()
def overlapping_windows(_):
    signal = torch.arange(100.0)
    return loader(Made(lambda i: signal[i : i + 8]), workers=0)


def centre(row):
    row -= 0.5
    return row


@broken(MUTATED, "dataset.dataset.rows")
def hidden_by_workers_under_a_subset(_):
    return loader(Subset(Stored(table(), centre), [30, 2, 17, 5, 9, 21, 38, 11]))


@broken(MUTATED, "dataset.rows")
def in_a_large_array(_):
    data = Stored(np.ones((3000, 3000), dtype=np.float32), centre)
    return loader(Subset(data, range(2999, 0, -100)), workers=0)


def with_end_token(record):
    record["tokens"].append(2)
    return torch.tensor(record["tokens"][-3:]).sum()


@broken(MUTATED, "dataset.rows")
def appends_to_a_stored_list(_):
    return loader(Stored([{"tokens": [i, i + 5, 9]} for i in range(500)], with_end_token))


def take_label(record):
    return record.pop("label")


@broken(MUTATED, "dataset.rows")
def pops_from_a_stored_dict(_):
    return loader(Stored([{"label": i} for i in range(24)], take_label))


@dataclass
class Box:
    width: float


def rescale(box):
    box.width /= 2
    return np.float32(box.width)


@broken(MUTATED, "dataset.rows[")
def rescales_a_stored_object(_):
    return loader(Stored([Box(i + 1) for i in range(24)], rescale), workers=0)


def cut_out(row):
    row[random.randrange(6)] = 0
    return row.copy()


@broken(MUTATED, "dataset.rows")
def random_erasing_in_place(_):
    return loader(Stored(table(), cut_out), workers=0)


@broken(MUTATED, "dataset.rows", level="risk")
def clamping_in_place(_):
    return loader(Stored(torch.from_numpy(table()), lambda row: row.clamp_(max=2)), workers=0)


def pad_in_place(samples):
    for tokens in samples:
        tokens += [0]
    return [len(tokens) for tokens in samples]


@broken(MUTATED, "dataset")
def the_collate_function_writes_to_samples(_):
    return loader([[i] for i in range(24)], workers=0, collate_fn=pad_in_place)


@broken(MUTATED)
def writes_to_what_a_memo_returns(_):
    load = functools.cache(lambda i: np.full(3, i, dtype=np.float32))
    return loader(Made(lambda i: centre(load(i))), workers=0)


@healthy()
def in_place_on_a_copy(_):
    return loader(Stored(table(), Compose(np.copy, centre, cut_out)))


class WarmUp:
    def __init__(self):
        self.calls, self.log, self.totals = 0, [], {"calls": 0}

    def __call__(self, row):
        self.calls += 1
        self.totals["calls"] += 1
        self.log.append(self.calls)
        return row * min(1, self.calls / 1000)


@healthy()
def a_counter_drives_the_transform(_):
    return loader(Stored(table(), Compose(WarmUp())), workers=0)


def stamped(sample):
    return {"x": sample["x"].copy(), "time": time.perf_counter_ns()}


@healthy()
def a_clock_beside_a_scratch_buffer(_):
    return loader(Stored(table(), Compose(Into(), stamped)))


class Cached(Dataset):
    def __init__(self, cache, most=None, size=40):
        self.cache, self.most, self.size = cache, most, size

    def __len__(self):
        return self.size

    def __getitem__(self, i):
        if i not in self.cache:
            self.cache[i] = torch.ones(3) * i
        if self.most and len(self.cache) > self.most:
            self.cache.popitem(last=False)
        return self.cache[i] + torch.rand(3)


@healthy()
def a_cache_without_workers(_):
    return loader(Cached({}), workers=0)


@healthy()
def a_cache_warmed_beforehand(_):
    return loader(Cached({i: torch.ones(3) for i in range(40)}))


@healthy()
def a_small_bounded_cache(_):
    return loader(Cached(OrderedDict(), most=4))


@functools.cache
def decode(i):
    return torch.ones(3) * i


def decoded(i):
    return decode(i).clone()


@broken(LOST, "decode", level="risk")
def a_memoised_function(_):
    return loader(Made(decoded))


class Slots(Dataset):
    def __init__(self):
        self.slots = [None] * 40

    def __len__(self):
        return 40

    def __getitem__(self, i):
        if self.slots[i] is None:
            self.slots[i] = np.ones(3, dtype=np.float32) * i
        return self.slots[i]


@broken(LOST, "dataset.slots", level="risk")
def a_list_of_empty_slots(_):
    return loader(Slots(), shuffle=True)


class Replaced(Slots):
    def __init__(self):
        self.slots = [f"{i}.png" for i in range(40)]

    def __getitem__(self, i):
        if isinstance(self.slots[i], str):
            self.slots[i] = np.ones(3, dtype=np.float32) * i
        return self.slots[i]


@broken(LOST, "dataset.slots", level="risk")
def paths_replaced_by_their_contents(_):
    return loader(Replaced())


class Preallocated(Dataset):
    def __init__(self, shared):
        self.rows, self.ready = torch.empty(40, 3), torch.zeros(40, dtype=torch.bool)
        if shared:
            self.rows.share_memory_(), self.ready.share_memory_()

    def __len__(self):
        return 40

    def __getitem__(self, i):
        if not self.ready[i]:
            self.rows[i], self.ready[i] = i + 1, True
        return self.rows[i]


@broken(LOST, level="risk")
def a_preallocated_cache(_):
    return loader(Preallocated(shared=False))


@healthy()
def a_cache_in_shared_memory(_):
    return loader(Preallocated(shared=True))


class Shards(Dataset):
    def __init__(self, folder, load):
        self.paths, self.load, self.open = [folder / f"{i}.npy" for i in range(4)], load, {}
        for path in self.paths:
            np.save(path, table(16))

    def __len__(self):
        return 64

    def __getitem__(self, i):
        if i // 16 not in self.open:
            self.open[i // 16] = self.load(self.paths[i // 16])
        return self.open[i // 16][i % 16].copy()


@broken(LOST, "dataset.open", level="risk")
def shards_loaded_on_demand(folder):
    return loader(Shards(folder, np.load))


@healthy()
def shards_mapped_on_demand(folder):
    return loader(Shards(folder, partial(np.load, mmap_mode="r")))


class Resize:
    size = 2

    def set_epoch(self, epoch):
        self.size = 2 + epoch // 3

    def __call__(self, row):
        return row[: self.size]


@broken(IGNORED, "dataset.dataset.transform.size", level="risk")
def a_schedule_inside_a_transform(_):
    return loader(Subset(Stored(table(), Resize()), range(20)), persistent_workers=True)


@healthy()
def a_schedule_and_fresh_workers(_):
    return loader(Stored(table(), Resize()))


def swap_transform(loader, epoch):
    loader.dataset.transform = np.negative if epoch else np.copy


@broken(IGNORED, "dataset.transform", level="risk", before_epoch=swap_transform)
def the_loop_swaps_the_transform(_):
    return loader(Stored(table(), np.copy), persistent_workers=True)


def relabel(loader, epoch):
    loader.dataset.tensors[0].add_(1)


@broken(IGNORED, "dataset.tensors", level="risk", before_epoch=relabel)
def the_loop_rewrites_labels(_):
    return loader(TensorDataset(torch.arange(24)), persistent_workers=True)


@healthy(before_epoch=relabel)
def the_loop_rewrites_shared_labels(_):
    return loader(TensorDataset(torch.arange(24).share_memory_()), persistent_workers=True)


@healthy(before_epoch=relabel)
def spawn_shares_the_labels(_):
    data = TensorDataset(torch.arange(24))
    return loader(data, persistent_workers=True, multiprocessing_context="spawn")


def reshuffle(loader, epoch):
    random.shuffle(loader.dataset.rows)


@broken(IGNORED, "dataset.rows", level="risk", before_epoch=reshuffle)
def the_loop_shuffles_a_list(_):
    return loader(Stored(list(range(24)), int), persistent_workers=True)


class SharedResize:
    def __init__(self):
        self.size, self.latest = multiprocessing.get_context("fork").Value("i", 2), 0

    def set_epoch(self, epoch):
        self.size.value, self.latest = 2 + epoch, epoch

    def __call__(self, row):
        return row[: self.size.value]


@healthy()
def a_schedule_in_a_shared_value(_):
    return loader(Stored(table(), SharedResize()), persistent_workers=True)


class Unmoved(Resize):
    def __call__(self, row):
        return row


@healthy()
def an_epoch_that_nothing_reads(_):
    return loader(Stored(table(), Unmoved()), persistent_workers=True)


def label_of(record):
    return record["label"]


@broken(GROWS, "dataset.dataset.rows", level="risk")
def a_list_of_dicts(_):
    rows = [{"path": f"images/{i}.jpg", "label": i % 10} for i in range(40_000)]
    return loader(Subset(Stored(rows, label_of), range(0, 40_000, 100)), batch_size=50)


@broken(GROWS, "dataset.dataset.rows", level="risk")
def an_object_array(_):
    rows = np.array([f"{i:080}" for i in range(80_000)], dtype=object)
    return loader(Subset(Stored(rows, len), range(400)), batch_size=50)


@healthy()
def a_large_list_that_is_never_read(_):
    data = Stored(table(), np.copy)
    data.names = [f"{i:080}" for i in range(80_000)]
    return loader(data)


@healthy()
def a_long_list_of_few_objects(_):
    rows = ["cat", "dog", "bird"] * 100_000
    return loader(Subset(Stored(rows, len), range(400)), batch_size=50)


@healthy()
def a_few_large_arrays(_):
    return loader(Stored([np.zeros(20_000, dtype=np.float32) for _ in range(120)], np.sum))


def pick_caption(captions):
    random.shuffle(captions)
    return captions[0]


@healthy()
def captions_shuffled_in_place(_):
    return loader(Stored([[f"{i}{c}" for c in "abc"] for i in range(24)], pick_caption), workers=0)


def some_points(cloud):
    np.random.shuffle(cloud)
    return cloud[:8].copy()


def clouds(count=40, points=16):
    return np.random.default_rng(0).random((count, points, 3), dtype=np.float32)


@broken(MUTATED, "dataset.rows", level="risk")
def points_shuffled_in_a_large_array(_):
    return loader(Stored(clouds(200, 2048), some_points), workers=0)


@broken(MUTATED, "dataset.rows", level="risk")
def points_shuffled_in_a_list(_):
    return loader(Stored(list(clouds()), some_points), workers=0)


def jitter(cloud):
    cloud += np.random.normal(0, 0.01, cloud.shape)
    return some_points(cloud)


@broken(MUTATED, "dataset.rows")
def points_shuffled_and_moved(_):
    return loader(Stored(clouds(), jitter), workers=0)


class Store:
    def __init__(self):
        self.rows = table()

    def __call__(self, i):
        self.rows[i] *= 0.5
        return self.rows[i].copy()

    def close(self):
        pass

    def cache_info(self):
        pass


@broken(MUTATED, "dataset.make.rows")
def a_store_with_the_methods_of_a_file(_):
    return loader(Made(Store()), workers=0)


class Shard:
    def __init__(self, path):
        self.file = path.open("rb")


class Readers(Dataset):
    def __init__(self, path):
        self.path, self.readers = path, {}

    def __len__(self):
        return 24

    def __getitem__(self, i):
        if i not in self.readers:
            self.readers[i] = Shard(self.path)
        return i


@healthy()
def a_reader_for_each_shard_is_no_cache(folder):
    (folder / "shard").write_bytes(bytes(8))
    return loader(Readers(folder / "shard"))


def keep_decoded(record):
    return record.setdefault("image", torch.ones(3) * record["id"])


@broken(LOST, "dataset.rows[0]['image']", level="risk")
def each_record_keeps_its_own(_):
    return loader(Stored([{"id": i} for i in range(24)], keep_decoded))


@functools.cache
def window(length):
    return torch.hann_window(length)


def windowed(i):
    return window(4 + i // 6).sum()


@healthy()
def a_memoised_helper(_):
    return loader(Made(windowed))


def scribble(image):
    image.putpixel((random.randrange(4), random.randrange(4)), 255)
    return np.array(image)


@broken(MUTATED, "dataset.rows[")
def draws_on_a_stored_image(_):
    return loader(Stored([Image.new("L", (4, 4), i) for i in range(24)], scribble), workers=0)


class MixedWithRecent:
    def __init__(self, recent):
        self.recent = recent

    def __call__(self, i):
        self.recent.append(torch.arange(4.0) + i)
        if len(self.recent) > 20:
            del self.recent[0]
        return self.recent[-1] + random.choice(self.recent)


@healthy()
def mixing_with_a_list_of_recent_samples(_):
    return loader(Made(MixedWithRecent([]), 60))


@healthy()
def mixing_with_a_replay_buffer(_):
    return loader(Made(MixedWithRecent(deque(torch.rand(16, 4), maxlen=16)), 60), workers=0)


class LoadedThenScaled:
    def __init__(self):
        self.rows = []

    def __call__(self, i):
        if not self.rows:
            self.rows += [torch.arange(4.0) + row for row in range(24)]
        return self.rows[i].div_(2)


@broken("dataset-mutated", "rows")
def a_list_filled_on_first_use_and_scaled_in_place(_):
    return loader(Made(LoadedThenScaled()), workers=0)


class Mosaics:
    """The latest pictures stay decoded, and each sample is joined with one of them."""

    def __init__(self):
        self.pictures, self.latest = [None] * 64, []

    def __len__(self):
        return len(self.pictures)

    def picture(self, i):
        if self.pictures[i] is None:
            self.pictures[i] = np.arange(30, dtype=np.float32) + i
            self.latest.append(i)
            if len(self.latest) > 16:
                self.pictures[self.latest.pop(0)] = None
        return self.pictures[i]

    def __getitem__(self, i):
        return np.stack([self.picture(i), self.picture(random.choice(self.latest))])


@healthy()
def a_cache_of_the_latest_pictures_for_mosaics(_):
    return loader(Mosaics(), 0, shuffle=True)


def counted_rows():
    served = [0]
    for i in range(24):
        served[0] += 1
        yield torch.arange(6.0) + i, served


def without_the_count(samples):
    return torch.stack([row for row, _ in samples])


@broken("samples-aliased", level="risk")
def a_running_count_that_collation_takes_out(_):
    return loader(Flow(counted_rows), 0, collate_fn=without_the_count)
