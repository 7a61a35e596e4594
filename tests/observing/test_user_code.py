"""A watched or traced run calls the user's code exactly as often as a plain one."""

import dataclasses
import io
import os
import random
import threading
from collections import Counter, OrderedDict, UserDict, UserList, deque
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import PurePosixPath

import numpy as np
import pytest
import torch
from PIL import Image
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.data import (
    BatchSampler,
    ConcatDataset,
    DataLoader,
    Dataset,
    IterableDataset,
    RandomSampler,
    Subset,
    TensorDataset,
)
from toy_datasets import draws
from toy_datasets import forked as forking
from watched import seed

from loaderlab import trace, watch

SIZE = 8
SPECIAL = """__getattribute__ __getitem__ __getitems__ __len__ __iter__ __next__ __contains__
    __repr__ __str__ __format__ __eq__ __lt__ __hash__ __index__ __int__ __float__ __fspath__
    __array__ __dlpack__ __reduce_ex__ __call__ __add__ __mul__"""
log = []  # the descriptor of a file, which workers share


def called(name):
    """Like an augmentation, each call moves the generator that the weights depend on."""
    if log:
        os.write(log[0], f"{name}\n".encode())
        if threading.current_thread() is threading.main_thread():  # not a queue's, which races
            random.random()


def spy(base, **methods):
    """A subclass that reports each special method, and each attribute that is asked for."""
    name = f"Spy{len(globals())}{base.__name__}"

    def reporting(method, function):
        def call(self, *arguments, **more):
            called(f"{name}.{method}{arguments if method == '__getattribute__' else ''}")
            return function(self, *arguments, **more)

        return call

    inherited = {n: getattr(base, n) for n in SPECIAL.split() if n in dir(base)}
    found = {"__bool__": lambda _: True} | inherited | methods
    found = {n: reporting(n, f) if callable(f) else f for n, f in found.items()}
    globals()[name] = kind = type(base)(name, (base,), found | {"__module__": __name__})
    return kind


def vector(i):
    return torch.arange(4.0) + i + random.random()


def jpeg():
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "JPEG")
    image = Image.open(file)
    image.load = lambda: called("decoding")
    return image


class Remote(io.RawIOBase):
    def readable(self):
        return True

    def readinto(self, buffer):
        return 0

    def fileno(self):
        called("fileno")
        raise OSError


class Functions(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, arguments=(), more=None):
        called("__torch_function__")
        return super().__torch_function__(function, types, arguments, more)


class Dispatches(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), more=None):
        called("__torch_dispatch__")
        raise NotImplementedError


class Functional(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), more=None):
        called("a function mode")
        return function(*arguments, **more or {})


class Dispatching(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), more=None):
        called("a dispatch mode")
        return function(*arguments, **more or {})


@dataclasses.dataclass
class Holder:
    value: object


class Made(Dataset):
    def __init__(self, make=vector, held=None):
        self.make, self.classes = make, held

    def __len__(self):
        return SIZE

    def __getitem__(self, key):
        return self.make(key)


class Flow(IterableDataset):
    def __init__(self, held=None):
        self.held = held

    def __iter__(self):
        return map(vector, range(SIZE))

    def set_epoch(self, epoch):
        pass


Thing, List, Tuple, Dict, Int, Str = map(spy, (Holder, list, tuple, dict, int, str))
Tensor, Array = spy(torch.Tensor), spy(np.ndarray, __array_finalize__=lambda *_: None)
Generator = spy(torch.Generator)
Pretender = spy(Holder, __class__=property(lambda _: called("__class__") or Holder))
KEYS = {
    "int": Int,
    "str": lambda i: Str(f"key {i}"),
    "tuple": lambda i: Tuple((Int(i), "a")),
    "object": Thing,
    "index": spy(Holder, __index__=lambda self: self.value),
    "__class__": Pretender,
    "tensor": lambda i: torch.tensor(i).as_subclass(Functions),
    "numpy": spy(np.int64),
}
WRAPPED = {
    "object": (Thing, lambda x: x),
    "__class__": (Pretender, lambda x: x),
    "list": (List, lambda x: [x, x, x]),
    "tuple": (Tuple, lambda x: [x, 1]),
    "deque": (spy(deque), lambda x: [x]),
    "dict": (Dict, lambda x: {"x": x, "attention_mask": x[None], "labels": x[None]}),
    "names": (Dict, lambda x: {Str("a"): Int(0), Str("b"): Int(1)}),
    "odd keys": (dict, lambda x: {Int(1): x, Tuple([Str("a")]): x}),
    "OrderedDict": (spy(OrderedDict), lambda x: {"x": x}),
    "UserDict": (spy(UserDict), lambda x: {"x": x}),
    "UserList": (spy(UserList), lambda x: [x]),
    "Mapping": (Mapping.register(spy(Holder, __getitem__=len, items=len)), lambda x: x),
    "__array__": (spy(Holder, __array__=lambda self, *_, **__: np.ones(2)), lambda x: x),
    "int": (Int, lambda x: 3),
    "float": (spy(float), lambda x: "nan"),
    "str": (Str, lambda x: "a/b"),
    "bytes": (spy(bytes), lambda x: b"abc"),
    "path": (spy(PurePosixPath), lambda x: "a/b"),
    "generator": (spy(random.Random), lambda x: 0),
}
VALUES = {name: lambda i, k=k, f=f: k(f(vector(i))) for name, (k, f) in WRAPPED.items()} | {
    "tensor": lambda i: vector(i).as_subclass(Tensor),
    "__torch_function__": lambda i: vector(i).as_subclass(Functions),
    "__torch_dispatch__": lambda i: torch.Tensor._make_subclass(Dispatches, vector(i)),
    "array": lambda i: vector(i).numpy().view(Array),
    "image": lambda i: jpeg(),
    "file": lambda i: io.BufferedReader(Remote()).read(1),
    "iterator": lambda i: (called("next") for _ in "ab"),
}
STAY_IN_THEIR_PROCESS = {"__torch_dispatch__", "image", "iterator", "__class__"}


def forked(workers):
    return {**forking(workers), "persistent_workers": workers > 0}


def rows():
    return list(map(vector, range(SIZE)))


def same(samples):
    return samples


Spied, Bulk = spy(Made), spy(Made, __getitems__=lambda _, keys: list(map(vector, keys)))
Delegating = spy(Made, __getattr__=lambda self, name: getattr(Bulk(), name))
DATASETS = {
    "map": Spied,
    "bulk": Bulk,
    "delegating": Delegating,
    "list": lambda: List(rows()),
    "tuple": lambda: Tuple(rows()),
    "dict": lambda: Dict(enumerate(rows())),
    "tensor": lambda: torch.stack(rows()).as_subclass(Tensor),
    "array": lambda: np.ones((SIZE, 2)).view(Array),
    "tensors": lambda kind=spy(TensorDataset): kind(torch.stack(rows()).as_subclass(Functions)),  # noqa: B008
    "subset": lambda: Subset(Subset(Spied(), List(range(SIZE))), Tuple(range(SIZE))),
    "subset of bulk": lambda: Subset(Delegating(), range(SIZE)),
    "own subset": lambda kind=spy(Subset): kind(Spied(), range(SIZE)),  # noqa: B008
    "concat": lambda kind=spy(ConcatDataset): kind([Spied(), List(rows())]),  # noqa: B008
    "stream": spy(Flow),
    "drawing": lambda: (lambda g: Made(lambda _: torch.rand(2, generator=g)))(Generator()),
    "lazy bulk": spy(Made, __getitems__=lambda _, keys: List(map(vector, keys))),
}
Loader = spy(DataLoader)
Computed = spy(
    DataLoader,
    dataset=property(lambda self: called("dataset") or self._d, lambda s, d: setattr(s, "_d", d)),
)
Sampler, Batches = spy(RandomSampler), spy(BatchSampler)
Collate = spy(Holder, __call__=lambda _, samples: samples)
LOADERS = {
    "subclass": lambda **o: Loader(Made(), 2, **o),
    "property": lambda **o: Computed(Made(), 2, **o),
    "sampler": lambda **o: DataLoader(Made(), 2, sampler=Sampler(Spied()), **o),
    "list as sampler": lambda **o: DataLoader(Made(), 2, sampler=List(range(SIZE)), **o),
    "batches": lambda **o: DataLoader(Made(), batch_sampler=Batches(range(SIZE), 2, True), **o),
    "steps": lambda **o: DataLoader(Made(), batch_sampler=[List([0, 1]), Tuple([2])], **o),
    "whole steps": lambda **o: DataLoader(Made(len), None, sampler=[List([0, 1])], **o),
    "collate": lambda **o: DataLoader(Made(), 2, collate_fn=Collate(0), **o),
}


def outcome(make, instrument, path, mode=nullcontext):
    seed(0)
    loader = make()
    path.write_bytes(b"")
    log.append(os.open(path, os.O_WRONLY | os.O_APPEND))
    try:
        weight = torch.ones(1, requires_grad=True)
        optimizer = torch.optim.SGD([weight], 0.1)
        with watch() if instrument is watch else nullcontext() as run, mode():
            loader = trace(loader) if instrument is trace else loader
            for _ in (batch for _ in range(2) for batch in loader):
                weight.grad = weight.detach() * random.random()
                optimizer.step()
        if instrument is trace:
            str(loader.summary()), str(loader.timeline()), loader.save(path.with_suffix(".json"))
            assert all(record.fetch for record in loader.batches)
        elif run:
            assert run.report.samples_read and "loaderlab met" not in str(run), run
    finally:
        os.close(log.pop())
    calls = Counter(path.read_text(encoding="utf-8").splitlines())
    return calls, weight.item(), draws()


@pytest.fixture
def compare(tmp_path):
    def compare(make, **more):
        plain = outcome(make, None, tmp_path / "calls", **more)
        for instrument in (watch, trace):
            calls, *rest = outcome(make, instrument, tmp_path / "calls", **more)
            assert (calls - plain[0], plain[0] - calls) == ({}, {}), instrument
            assert tuple(rest) == plain[1:]

    return compare


def every(table, i):
    return [make(i) for name, make in table.items() if name not in STAY_IN_THEIR_PROCESS]


@pytest.mark.parametrize("name", VALUES)
def test_as_a_sample_a_batch_and_an_attribute(compare, name):
    make = VALUES[name]
    compare(lambda: DataLoader(Made(make, make(0)), 2, shuffle=True, collate_fn=same))
    compare(lambda: DataLoader(Made(make, [make(i) for i in range(SIZE)]), None, collate_fn=same))
    compare(lambda: DataLoader(Flow(make(0)), 4))


def test_as_samples_in_a_worker(compare):
    compare(lambda: DataLoader(Made(lambda i: [m(i) for m in VALUES.values()]), 4, **in_a_worker()))
    compare(lambda: DataLoader(Made(lambda i: every(VALUES, i)), 4, **in_a_worker(same)))


def in_a_worker(collate_fn=len):
    return {"collate_fn": collate_fn, **forked(1)}


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("batch_size", [None, 4])
def test_keys(compare, batch_size, workers):
    names = [name for name in KEYS if not workers or name not in STAY_IN_THEIR_PROCESS]

    def make():
        sampler = [KEYS[name](i) for i, name in enumerate(names)]
        return DataLoader(Made(lambda _: vector(0)), batch_size, sampler=sampler, **forked(workers))

    compare(make)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("name", DATASETS)
def test_datasets(compare, name, workers):
    compare(lambda: DataLoader(DATASETS[name](), 4, collate_fn=len, **forked(workers)))


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("name", LOADERS)
def test_loaders_samplers_and_collate_objects(compare, name, workers):
    compare(lambda: LOADERS[name](**forked(workers)))


@pytest.mark.parametrize("mode", [Functional, Dispatching])
def test_torchs_modes(compare, mode):
    compare(lambda: DataLoader(TensorDataset(torch.rand(SIZE, 3)), 2, shuffle=True), mode=mode)
