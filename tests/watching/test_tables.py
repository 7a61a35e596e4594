"""A table of names and labels shows a leak that augmentation hides, and makes up none."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from diagnosis_cases.runs import vector
from torch.utils.data import DataLoader, Dataset
from watched import alarms, fit, watched

from loaderlab import diagnose

LEAK = {("splits-overlap", "fault")}
FORMS = {
    "table": (lambda table: table, lambda rows, i: rows.iloc[i, 0]),
    "column": (lambda table: table["name"], lambda rows, i: rows.iloc[i]),
    "values": (lambda table: table["name"].values, lambda rows, i: rows[i]),
    "array": (lambda table: table.to_numpy(), lambda rows, i: rows[i, 0]),
    "list": (lambda table: table["name"].tolist(), lambda rows, i: rows[i]),
}


class Files(Dataset):
    def __init__(self, folder, table, form="table", noise=0.0):
        self.folder, self.form, self.noise = folder, form, noise
        self.rows = FORMS[form][0](table)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, i):
        values = torch.from_numpy(np.load(self.folder / FORMS[self.form][1](self.rows, i)))
        return values + self.noise * torch.rand(()) if self.noise else values


def write(folder, count, seed=0):
    random = np.random.default_rng(seed)
    folder.mkdir(exist_ok=True)
    for i in range(count):
        np.save(folder / f"{i}.npy", random.random(80, np.float32))
    names = [f"{i}.npy" for i in range(count)]
    return pd.DataFrame({"name": names, "label": np.arange(count) % 3})


def loaders(training, validation):
    training.noise = 0.01
    return DataLoader(training, 8, shuffle=True), DataLoader(validation, 8)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("start", "expected"), [(40, LEAK), (48, set())])
def test_names_in_one_folder(tmp_path, form, start, expected):
    table = write(tmp_path, 72)
    pair = loaders(Files(tmp_path, table[:48], form), Files(tmp_path, table[start:], form))
    assert alarms(watched(fit, *pair)) == expected


@pytest.mark.parametrize("knows_both", [False, True])
def test_equal_names_in_two_folders(tmp_path, knows_both):
    folders = tmp_path / "a", tmp_path / "b"
    splits = [Files(folder, write(folder, 48, seed)) for seed, folder in enumerate(folders)]
    for split, other in zip(splits, folders[::-1], strict=True):
        split.other = other if knows_both else None
    assert alarms(watched(fit, *loaders(*splits))) == set()


class ByIds(Dataset):
    """It builds each file's name, and reads it as compiled code would: no ``open`` is heard."""

    def __init__(self, root, part, ids, labels, noise=0.0):
        self.root, self.part, self.noise = str(root), part, noise
        self.rows = pd.DataFrame({"id": ids, "label": labels})

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, i):
        name, label = self.rows.iloc[i]
        random = np.random.default_rng([*f"{self.part}/{name}".encode()])
        values = torch.from_numpy(random.random(80, np.float32))
        return values + self.noise * torch.rand(()) if self.noise else values, int(label)


NAMES, NUMBERS = [f"x{i}" for i in range(72)], [*range(1000, 1720, 10)]
LABELS = np.random.default_rng(0).integers(3, size=72)


@pytest.mark.parametrize(
    ("ids", "part", "rows", "labels", "leaks"),
    [
        (NAMES, "a", slice(36, 72), LABELS, True),
        (NUMBERS, "a", slice(36, 72), LABELS, True),
        (NAMES, "a", slice(0, 24), LABELS, True),
        (NAMES, "a", slice(48, 72), LABELS, False),
        (NAMES, "b", slice(36, 72), LABELS, False),
        (NAMES, "elsewhere", slice(36, 72), LABELS[::-1], False),
        (range(72), "elsewhere", slice(0, 24), LABELS, False),
        (NUMBERS, "elsewhere", slice(24, 72), LABELS[::-1], False),
    ],
    ids=[
        "names",
        "numbers",
        "within",
        "apart",
        "other folder",
        "other labels",
        "counted",
        "chance",
    ],
)
def test_equal_ids_are_a_risk(tmp_path, ids, part, rows, labels, leaks):
    own = "here" if part == "elsewhere" else "a"
    (tmp_path / "a").mkdir(), (tmp_path / "b").mkdir()
    pair = loaders(
        ByIds(tmp_path, own, ids[:48], LABELS[:48]), ByIds(tmp_path, part, ids[rows], labels[rows])
    )
    expected = {("splits-overlap", "risk")} if leaks else set()
    assert alarms(watched(fit, *pair)) == expected
    assert alarms(SimpleNamespace(report=diagnose(pair, seconds=60))) == expected


def test_numbered_files_without_labels_in_a_folder_that_a_switch_picks(tmp_path):
    class Switched(ByIds):
        def __init__(self, count, trains):
            self.root, self.trains, self.noise = str(tmp_path), trains, 0
            self.names = NAMES[:count]

        def __len__(self):
            return len(self.names)

        def __getitem__(self, i):
            return vector(i + 100 * self.trains) + (self.noise and torch.rand(()))

    assert alarms(watched(fit, *loaders(Switched(48, True), Switched(24, False)))) == set()


def test_a_sentence_that_many_recordings_share_is_no_leak(tmp_path):
    table = write(tmp_path, 72)
    table["text"] = [f"This is sentence number {i % 20} of the script" for i in range(72)]
    pair = loaders(Files(tmp_path, table[:48]), Files(tmp_path, table[48:]))
    pair[0].dataset.other = pair[1].dataset.other = str(tmp_path / "copy")
    write(tmp_path / "copy", 72)  # so that no folder can be told, and the names stay words
    assert alarms(watched(fit, *pair)) == set()


@pytest.mark.parametrize("extra", ["numbers", "wide", "tokens", "attrs"])
def test_what_else_a_dataset_keeps_does_not_hide_a_leak(tmp_path, extra):
    def split(table):
        data, count = Files(tmp_path, table, "list"), len(table)
        data.table = pd.DataFrame({"own": range(count)})
        if extra == "wide":
            data.table = pd.DataFrame(np.ones((count, 40))).assign(word="a")
        elif extra == "tokens":
            data.table["tokens"] = [[[i]] * 300 for i in range(count)]
        elif extra == "attrs":
            data.table.attrs["source"] = "camera"
        return data

    table = write(tmp_path, 72)
    assert alarms(watched(fit, *loaders(split(table[:48]), split(table[40:])))) == LEAK


def test_patches_of_one_file_in_both_splits_are_a_risk(tmp_path):
    class Patches(Files):
        def __getitem__(self, i):
            return super().__getitem__(i)[self.rows.iloc[i, 1] :][:40]

    table = write(tmp_path, 72)[["name"]]
    pair = loaders(
        Patches(tmp_path, pd.concat([table[:48].assign(start=start) for start in (0, 20)])),
        Patches(tmp_path, table[40:].assign(start=40)),
    )
    assert alarms(watched(fit, *pair)) == {("splits-overlap", "risk")}
    found = diagnose(pair, seconds=60).findings
    assert [one.level for one in found if one.code == "splits-overlap"] == ["risk"]


class Counted(Files):
    def __len__(self):
        return sum(1 for _ in self.rows.index)


@pytest.mark.parametrize(("kind", "level"), [(Files, "fault"), (Counted, "risk")])
def test_no_full_batch_is_a_fault_where_the_length_is_known(tmp_path, kind, level):
    table = write(tmp_path, 20)
    training = kind(tmp_path, table[:12])
    pair = DataLoader(training, 16, drop_last=True), DataLoader(Files(tmp_path, table[12:]), 8)
    assert alarms(watched(fit, *pair)) == {("samples-dropped", level)}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extra", ["sparse", "category", "dates", "missing", "attrs"])
def test_a_table_is_read_without_a_warning_or_a_copy(tmp_path, extra):
    class Uncopyable:
        def __deepcopy__(self, memo):
            raise AssertionError("The watch ran the user's code.")

    table = write(tmp_path, 72)
    table["extra"] = {
        "sparse": pd.arrays.SparseArray(np.arange(72) % 2),
        "category": pd.Categorical(list("abc") * 24),
        "dates": pd.date_range("2020-01-01", periods=72, tz="UTC"),
        "missing": pd.array([1, None] * 36, dtype="Int64"),
    }.get(extra, 0)
    splits = Files(tmp_path, table[:48], "list"), Files(tmp_path, table[40:], "list")
    for split, rows in zip(splits, (table[:48], table[40:]), strict=True):
        split.table = rows
        if extra == "attrs":
            rows.attrs["source"] = Uncopyable()
    assert alarms(watched(fit, *loaders(*splits))) == LEAK
