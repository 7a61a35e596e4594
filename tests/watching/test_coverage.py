"""Every value is examined. Where one cannot be, the report says so and is not clean."""

import array
import io
import math
import multiprocessing
import os
import signal
from collections import UserDict, deque
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
import torch
from diagnosis_cases import Made
from PIL import Image
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset
from watched import alarms, fit, gaps, watched

from loaderlab import trace, watch
from loaderlab.observing.lengths import known_length
from loaderlab.recording import fields
from loaderlab.recording.fields import Fields
from loaderlab.recording.fingerprints import prints
from loaderlab.watching.following import follower


def same(batch):
    return batch


def nested(value, depth):
    return [nested(value, depth - 1)] if depth else value


class Lazy(UserDict):
    def __getitem__(self, key):
        return math.nan


HOLDERS = {
    "the last of many fields": lambda x: dict.fromkeys(range(3000), 1) | {"last": x},
    "a long list": lambda x: [0.5] * 5000 + [x],
    "a mixed list": lambda x: [1, "a", None] * 300 + [x],
    "far down": lambda x: nested(x, 30),
    "an object": lambda x: SimpleNamespace(a=deque([{x}])),
    "a UserDict": lambda x: UserDict(a=x),
    "a read-only mapping": lambda x: MappingProxyType({"a": x}),
    "a lazy mapping": lambda x: Lazy(a=x),
    "a subclass": lambda x: torch.nn.Parameter(torch.tensor([x, 1])),
    "bfloat16": lambda x: torch.tensor([x, 1]).bfloat16(),
    "complex": lambda x: torch.tensor([complex(1, x), 1]),
    "sparse": lambda x: torch.tensor([x, 0]).to_sparse(),
    "jagged": lambda x: torch.nested.nested_tensor([[x], [1.0, 2.0]], layout=torch.jagged),
    "objects": lambda x: np.array([None, np.float32(x)], object),
    "records": lambda x: np.array([(1, x)], "i4,f4"),
    "array": lambda x: array.array("f", [x]),
    "an image": lambda x: Image.new("F", (3, 3), x),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_one_nan_is_found_wherever_it_is(name):
    data = Made(lambda i: HOLDERS[name](math.nan if i == 5 else 1.0), 6)
    [finding] = watched(list, DataLoader(data, 2, collate_fn=same)).report.findings
    assert (finding.code, finding.level) == ("not-finite", "fault")
    assert finding.where.startswith("dataset[5]")


@pytest.mark.parametrize("bad", [None, 157])
def test_every_large_batch_is_searched(bad):
    def image(i):
        pixels = plain + i
        pixels[1, 100, 7] = math.nan if i == bad else 0
        return pixels

    plain = torch.rand(3, 224, 224)
    report = watched(deque, DataLoader(Made(image, 160), 16), 0).report
    assert [f.where for f in report.findings] == ["dataset[157]"] * bool(bad)
    assert report.ok == (not bad) and "NaN" not in str(report.not_checked)


def unopened(mode):
    Image.new(mode, (4, 4)).save(file := io.BytesIO(), "TIFF")
    return Image.open(file)


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: torch.empty(3, device="meta"), "on the device `meta`"),  # as on a GPU
        (lambda: iter([math.nan]), "`list_iterator`, which only its own code can read"),
        (lambda: Lazy(a=1.0), "`Lazy`, which only its own code can read"),
        (lambda: unopened("F"), "has not been decoded"),
        (lambda: nested(1.0, 99), "too many parts"),
    ],
)
def test_a_batch_that_cannot_be_read_is_not_clean(make, why):
    with watch() as run:
        list(DataLoader(Made(lambda i: {"i": i, "x": make()}, 4), 2, collate_fn=same))
    assert run.report.status == "inconclusive" and why in gaps(run) and "['x']" in gaps(run)


def test_an_image_that_collate_decodes_is_named_and_its_batch_is_examined():
    def decode(images):
        return torch.tensor(np.stack(images))

    run = watched(list, DataLoader(Made(lambda i: unopened("L"), 4), 2, collate_fn=decode))
    assert run.report.ok and "has not been decoded" in gaps(run)


def test_parts_past_the_limit_are_named():
    assert Fields.of([[1]] * 9, room=8).unread and not Fields.of([[1]] * 9).unread
    assert len(Fields.of(list(range(fields.MAX_PARTS + 1)))) == 1


def spot(shape, place, dtype):
    values = np.zeros(shape, dtype)
    values.flat[place : place + 4] = 2
    return values


@pytest.mark.parametrize(
    "make",
    [
        lambda i: spot((3, 224, 224), 50_000 + 2 * i, np.float32),
        lambda i: spot((64, 64), 1000 + i, np.float64),
        lambda i: spot((999, 999), 999 * 999 - 1 - i, np.uint8),
        lambda i: spot((500, 500), 500 * i + 9, np.uint8).T,
        lambda i: Image.fromarray(spot((400, 400), 7 + i, np.uint8)),
        lambda i: spot(2**19, 12_345 + i, np.uint8).tobytes(),
        lambda i: dict.fromkeys(range(99), 1) | {"last": i},
        lambda i: torch.eye(1, 200).roll(i).to_sparse(),
    ],
)
def test_samples_that_differ_in_a_small_part_do_not_pass_for_equal(make):
    marks = [repr(prints(make(i))) for i in (*range(200), 0)]
    assert len(set(marks)) == 200 and marks[0] == marks[-1]


def test_a_frame_that_only_moves_a_little_is_no_leak():
    def frame(i):
        pixels = background.clone()
        pixels[0, 100, 50 + i] = 7
        return pixels

    background = torch.rand(3, 224, 224)
    training, held = Made(frame, 16), Made(lambda i: frame(16 + i), 8)
    assert alarms(watched(fit, DataLoader(training, 4, True), DataLoader(held, 4))) == set()


@pytest.mark.parametrize("key", [lambda i: "folder/" * 40 + str(i), lambda _: object()])
def test_keys_that_look_alike_are_no_repeated_order(key):
    class Shuffled:
        def __iter__(self):
            return map(key, torch.randperm(40).tolist())

    torch.manual_seed(0)
    loader = DataLoader(Made(lambda _: torch.rand(9)), 4, sampler=Shuffled())
    assert alarms(watched(fit, loader)) == set()


def in_a_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()


@pytest.mark.parametrize("leave", [lambda: os._exit(0), lambda: signal.raise_signal(9)])
@pytest.mark.parametrize(("bad", "status"), [(42, "fault"), (None, "inconclusive")])
def test_a_process_that_ends_without_a_word(leave, bad, status):
    def work():
        for i, _ in enumerate(DataLoader(Made(lambda i: math.nan if i == bad else i / 2, 99))):
            if i == 42:
                leave()

    with watch() as run:
        list(DataLoader(range(3)))
        in_a_child(work)
    assert run.report.status == status and "the last moments" in gaps(run)


def test_a_loader_in_an_exit_handler_is_examined():
    def work():
        list(DataLoader(range(3)))
        follower._finish()  # ours was registered last, so it runs first
        list(DataLoader([1.5, 2.5, math.nan]))
        os._exit(0)

    assert alarms(watched(in_a_child, work)) == {("not-finite", "fault")}


def test_an_epoch_from_before_the_block_beside_a_healthy_one_is_not_clean():
    batches = iter(DataLoader([math.nan]))
    with watch() as run:
        list(batches), list(DataLoader(range(3)))
    assert run.report.status == "inconclusive" and "under way" in gaps(run)


class Sized(Dataset):
    shared = 4

    def __init__(self):
        self.x, self.parts, self.n = torch.zeros(5, 2), {"a": np.zeros(6)}, np.int64(7)

    @property
    def rows(self):
        return self.x


def stores_its_length(self):
    self.n = len(self.x)
    return self.n


@pytest.mark.parametrize(
    ("method", "known"),
    [
        (lambda self: len(self.x), True),
        (lambda self: self.x.size(0) * 2 - 1, True),
        (lambda self: self.parts["a"].shape[0] // self.shared, True),
        (lambda self: len(self.rows) + self.n, True),
        (lambda self: 9, True),
        (stores_its_length, True),
        (lambda self: len(HOLDERS), True),
        (lambda self: sum(1 for _ in self.x), False),
        (lambda self: self.missing, False),
        (lambda self: len(self), False),
        (lambda self: 1 if self.n else 2, False),
    ],
)
def test_a_length_is_worked_out_or_unknown(method, known):
    data = type("Data", (Sized,), {"__len__": method})()
    assert known_length(data) == (len(data) if known else None)


def test_a_leak_is_found_in_a_dataset_of_unknown_length():
    class Counted(Made):
        def __len__(self):
            return sum(1 for _ in range(self.size))

    data = Counted(lambda i: torch.rand(9))
    loaders = (DataLoader(Subset(data, part), 4, True) for part in (range(16), range(12, 24)))
    assert ("splits-overlap", "fault") in alarms(watched(fit, *loaders))


FORGED = "a\x1b[2J\nFORGED"


def test_the_users_names_cannot_forge_a_line():
    scope = {"math": math, "SimpleNamespace": SimpleNamespace, "FORGED": FORGED}
    source = "lambda i: SimpleNamespace(**{FORGED: math.nan if i == 3 else 1.0, 'b': rest()})"
    scope["rest"] = type(FORGED, (), {"__iter__": None, "__getitem__": len})
    data = type(FORGED, (Made,), {})(eval(compile(source, FORGED, "eval"), scope))
    scope["loader"] = DataLoader(data, 4, collate_fn=same)
    with pytest.raises(ZeroDivisionError), watch() as run:
        exec(compile("list(loader), 1 / 0", FORGED, "exec"), scope)
    with pytest.raises(TypeError) as error:
        trace(type(FORGED, (), {})())
    kind = type(FORGED, (DataLoader,), {})
    for text in (str(run), str(error.value), repr(trace(kind(TensorDataset(torch.ones(1)))))):
        assert "\\nFORGED" in text and "\x1b" not in text
        assert text.count("FORGED") == text.count("\\nFORGED")


@pytest.mark.parametrize("unread", [lambda: iter([1.5]), lambda: unopened("L")])
def test_a_counter_beside_what_cannot_be_read_is_no_leak(unread):
    loaders = [DataLoader(Made(lambda i: (i, unread()), n), 4, collate_fn=len) for n in (24, 12)]
    with watch() as run:
        fit(*loaders)
    assert alarms(run) == set() and "comparing a part of the samples" in gaps(run)
