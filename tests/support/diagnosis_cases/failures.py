import ctypes
import multiprocessing
import os
import pickle
import signal
import sys
import tarfile
import threading
import zipfile
from collections import defaultdict, namedtuple
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset, Subset, default_collate, get_worker_info

from diagnosis_cases import Compose, Flow, Made, broken, healthy, loader, mine

COLLATE, OFFSET = "collate-fails", "shared-file-offset"
Pair = namedtuple("Pair", "x y")


@broken("sample-fails", "dataset[4321]")
def one_bad_row_in_thousands(_):
    return loader(Made(lambda i: 1 // (i - 4321), 5000), batch_size=64, shuffle=True)


@broken("sample-fails", "dataset['b']")
def a_key_that_is_not_there(_):
    return loader({"a": 1, "c": 3}, workers=0, sampler=["a", "b", "c"])


class Together(Made):
    def __getitems__(self, keys):
        return [self.make(key) for key in keys]


@broken("sample-fails", "dataset[9]")
def inside_getitems(_):
    return loader(Together(lambda i: 1 // (i - 9)))


@broken("sample-fails", "dataset[3]")
def stop_iteration_ends_the_epoch_quietly(_):
    return loader(Made(lambda i: next(iter([i] * (i != 3)))), workers=0)


@broken("worker-died", "dataset[17]")
def segmentation_fault(_):
    return loader(Made(lambda i: ctypes.string_at(0) if i == 17 else i), shuffle=True)


@broken("worker-died", "dataset[2]")
def killed_for_memory(_):
    return loader(Made(lambda i: os.kill(os.getpid(), signal.SIGKILL) if i == 2 else i), workers=0)


@broken("worker-died", "dataset[6]")
def polite_exit(_):
    return loader(Made(lambda i: sys.exit() if i == 6 else i), persistent_workers=True)


@broken("worker-died", "worker_init_fn")
def dies_while_starting(_):
    return loader(Made(int), worker_init_fn=lambda _: os._exit(3))


@broken("sample-fails", "loader")
def raises_while_starting(_):
    return loader(Made(int), worker_init_fn=lambda _: 1 / 0)


@broken(COLLATE, "dataset[7]['meta']['box']")
def nested_key_missing(_):
    return loader(Made(lambda i: {"x": i, "meta": {"id": i} if i == 7 else {"id": i, "box": 1}}))


@broken(COLLATE, "dataset[4]['mask']")
def key_missing_from_the_first_of_a_batch(_):
    return loader(Made(lambda i: {"x": i} if i == 4 else {"x": i, "mask": 1}), workers=0)


@broken(COLLATE, "dataset[0][1]")
def none_first_in_a_batch_of_two(_):
    return loader(Made(lambda i: Pair(torch.ones(2), i or None)), batch_size=2)


@broken(COLLATE, "dataset[0][0]")
def odd_shape_first_in_a_batch_of_two(_):
    return loader(Made(lambda i: (np.ones(3 if i else 4), i)), batch_size=2, workers=0)


@broken(COLLATE, "dataset[10][1]")
def a_label_that_is_text(_):
    return loader(Made(lambda i: (torch.ones(2), "cat" if i == 10 else i)))


@broken(COLLATE, "['image']")
def pillow_images(_):
    return loader(Made(lambda i: {"image": Image.new("L", (2, 2)), "y": i}), workers=0)


@dataclass
class Record:
    x: torch.Tensor


@broken(COLLATE)
def dataclass_samples(_):
    return loader(Made(lambda i: Record(torch.ones(2))), workers=0)


def ragged(i):
    return torch.ones(1 + i % 5, 3)


@broken(COLLATE, "dataset[13]")
def padding_meets_another_width(_):
    data = Made(lambda i: torch.ones(2, 4) if i == 13 else ragged(i))
    return loader(data, collate_fn=pad_sequence, workers=0)


@healthy()
def ragged_and_padded(_):
    return loader(Made(ragged), collate_fn=pad_sequence)


@healthy()
def ragged_in_batches_of_one(_):
    return loader(Made(ragged), batch_size=1)


def sometimes_none(i):
    return None if i % 9 == 4 else (torch.ones(2), i)


def without_nones(samples):
    return default_collate([sample for sample in samples if sample is not None])


@healthy()
def nones_filtered_by_the_collate_function(_):
    return loader(Made(sometimes_none), collate_fn=without_nones)


class Holder:
    def __init__(self, **held):
        vars(self).update(held)

    def __call__(self, value):
        return value


@broken("not-picklable", "dataset.dataset.make.steps[1].lock", level="risk")
def a_lock_deep_inside(_):
    return loader(Subset(Made(Compose(int, Holder(lock=threading.Lock()))), range(8)))


@broken("not-picklable", "dataset.make.vocabulary.default_factory")
def defaultdict_of_a_lambda(_):
    data = Made(Holder(vocabulary=defaultdict(lambda: 0)))
    return loader(data, multiprocessing_context="forkserver")


@broken("not-picklable", "collate_fn")
def local_collate_class(_):
    class Local:
        def __call__(self, samples):
            return samples

    return loader(Made(int), collate_fn=Local(), multiprocessing_context="spawn")


@broken("not-picklable", "dataset.make.backend", level="risk")
def a_module_as_an_attribute(_):
    return loader(Made(Holder(backend=np)))


@healthy()
def a_lambda_without_workers(_):
    return loader(Made(lambda i: i), workers=0)


@healthy()
def things_that_cross_only_at_the_start(_):
    context = multiprocessing.get_context("fork")
    return loader(Made(Holder(count=context.Value("i"), lock=context.Lock(), stop=context.Event())))


def _lines(folder, count=24):
    path = folder / "lines.txt"
    path.write_text("".join(f"{i:04}\n" for i in range(count)), encoding="utf-8")
    return path


class Lines(Dataset):
    def __init__(self, path):
        self.file = open(path, encoding="utf-8")  # noqa: SIM115
        self.count = sum(1 for _ in self.file)

    def __len__(self):
        return self.count

    def __getitem__(self, i):
        self.file.seek(5 * i)
        return int(self.file.readline())


@broken(OFFSET, "dataset.file")
def buffered_text_left_at_its_end(folder):
    return loader(Lines(_lines(folder)), shuffle=True)


@healthy()
def one_handle_and_no_workers(folder):
    return loader(Lines(_lines(folder)), workers=0)


class Lazy(Dataset):
    def __init__(self, path, by_process):
        self.path, self.by_process, self.file, self.pid = path, by_process, None, None

    def __getstate__(self):
        return vars(self) | {"file": None}

    def __len__(self):
        return 24

    def __getitem__(self, i):
        if self.file is None or (self.by_process and self.pid != os.getpid()):
            self.file = None
            self.file, self.pid = open(self.path, "rb", buffering=0), os.getpid()  # noqa: SIM115
        self.file.seek(5 * i)
        return int(self.file.read(5))


@broken(OFFSET, "dataset.file")
def lazy_handle_opened_by_a_peek(folder):
    data = Lazy(_lines(folder), by_process=False)
    data[0]
    return loader(data)


@healthy()
def handle_reopened_in_each_process(folder):
    data = Lazy(_lines(folder), by_process=True)
    data[0]
    return loader(data)


def seek_and_read(descriptor, i):
    os.lseek(descriptor, 5 * i, os.SEEK_SET)
    return int(os.read(descriptor, 5))


def read_at(descriptor, i):
    return int(os.pread(descriptor, 5, 5 * i))


def in_turn(lock, descriptor, i):
    with lock:
        return seek_and_read(descriptor, i)


@broken(OFFSET, "lines.txt")
def a_bare_descriptor(folder):
    return loader(Made(partial(seek_and_read, os.open(_lines(folder), os.O_RDONLY))))


@healthy()
def positioned_reads(folder):
    return loader(Made(partial(read_at, os.open(_lines(folder), os.O_RDONLY))))


@healthy()
def reads_under_a_process_lock(folder):
    lock = multiprocessing.get_context("fork").Lock()
    return loader(Made(partial(in_turn, lock, os.open(_lines(folder), os.O_RDONLY))))


@broken(OFFSET, ".fp")
def a_zip_archive(folder):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        for i in range(24):
            archive.writestr(str(i), str(i))
    archive = zipfile.ZipFile(folder / "a.zip")
    return loader(Made(lambda i: int(archive.read(str(i)))))


@broken(OFFSET, ".fileobj")
def a_tar_archive(folder):
    with tarfile.open(folder / "a.tar", "w") as archive:
        archive.add(_lines(folder), "lines")
    archive = tarfile.open(folder / "a.tar")  # noqa: SIM115
    member = archive.getmember("lines")
    return loader(Made(lambda i: archive.extractfile(member).read()[5 * i + 3]))


@broken(OFFSET)
def a_stream_over_one_handle(folder):
    file = open(_lines(folder), encoding="utf-8")  # noqa: SIM115
    return loader(Flow(lambda: mine(list(file))))


def mapped(array, i):
    return int(array[5 * i])


@healthy()
def a_memory_map(folder):
    return loader(Made(partial(mapped, np.memmap(_lines(folder), mode="r"))))


def open_in_worker(_):
    data = get_worker_info().dataset
    data.file = open(data.path, "rb")  # noqa: SIM115


class OpenedByInit(Made):
    def __init__(self, path):
        self.path, self.size = path, 24

    def __getitem__(self, i):
        self.file.seek(5 * i)
        return int(self.file.read(5))


@healthy()
def opened_by_the_init_function(folder):
    return loader(OpenedByInit(_lines(folder)), worker_init_fn=open_in_worker)


@broken("batch-not-sendable", "batch[1]")
def a_memoryview(_):
    return loader(Made(int), collate_fn=lambda samples: (samples, memoryview(b"raw")))


@broken("batch-not-sendable")
def a_tensor_in_a_graph(_):
    weight = torch.ones(2, requires_grad=True)
    return loader(Made(lambda i: weight * i), collate_fn=list)


@broken("batch-not-sendable", "['done']")
def one_sample_in_many_holds_a_function(_):
    return loader(Made(lambda i: {"done": (lambda: i) if i == 700 else None}, 800), collate_fn=list)


class Fussy(Exception):
    def __init__(self, code, text):
        super().__init__(text)


@broken("batch-not-sendable")
def pickles_but_does_not_unpickle(_):
    assert pickle.dumps(Fussy(1, ""))
    return loader(Made(lambda i: Fussy(i, "")), collate_fn=list)


@healthy()
def a_generator_in_the_batch_without_workers(_):
    return loader(Made(int), workers=0, collate_fn=iter)


class Archive:
    def __init__(self, path):
        self.archive = zipfile.ZipFile(path)

    def __call__(self, _):
        return self.archive.read("a")


@broken("not-picklable", "dataset.make.archive", level="risk")
def an_open_archive(folder):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("a", "text")
    return loader(Made(Archive(folder / "a.zip")), workers=1)
