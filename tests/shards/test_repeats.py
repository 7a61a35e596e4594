"""A name that a shard holds more than once never costs a sample in silence."""

import random

import pytest
import webdataset
from tar_files import FOLDER, hard_link, link, pack

from loaderlab import TarDataset
from loaderlab.shards import members

pytestmark = [
    pytest.mark.filterwarnings("ignore:Samples have different fields"),
    pytest.mark.filterwarnings("error:.*repeats"),
]


def restarted(path):
    names = [f"{key}.{field}" for key in range(10) for field in ("jpg", "txt")]
    return pack(path, [(name, b"%d" % turn) for turn in range(3) for name in names])


def separate(path):
    samples = TarDataset(path, repeats="separate")
    return [
        (sample.pop("__key__"), b" ".join(map(sample.get, sorted(sample)))) for sample in samples
    ]


def test_every_opening_is_refused_with_the_shard_the_key_and_the_options(tar, scans):
    restarted(tar)
    for _ in ("scanned", "from the saved index"):
        with pytest.raises(ValueError) as error:
            TarDataset(tar, group_by="first-dot")
        for part in (str(tar), "'0.jpg'", "key '0'", ": 40", '="separate"', '="last"'):
            assert part in str(error.value)
    assert len(scans) == 1


@pytest.mark.parametrize("again", [b"new", b"old", link("b.jpg"), hard_link("b.jpg")])
def test_a_single_repeat_in_the_last_shard_is_refused(tmp_path, again):
    clean = pack(tmp_path / "0.tar", {"a.jpg": b"old"})
    other = pack(tmp_path / "1.tar", [("a.jpg", b"old"), ("b.jpg", b""), ("./a.jpg", again)])
    with pytest.raises(ValueError, match=r"1\.tar repeats the name 'a\.jpg'"):
        TarDataset([clean, other])


def test_switching_never_uses_the_other_rules_index(tar, scans):
    restarted(tar)
    assert [len(TarDataset(tar, repeats=r)) for r in ("last", "separate") * 2] == [10, 30] * 2
    with pytest.warns(UserWarning, match="repeats the name"):
        assert [sample[".jpg"] for sample in TarDataset(tar, repeats="warn")] == [b"2"] * 10
    assert len(scans) == 2


def test_a_repeat_that_is_appended_under_an_open_dataset_is_refused(tar):
    dataset = TarDataset(pack(tar, {"a.txt": b"old"}))
    pack(tar, {"a.txt": b"new"}, mode="a")
    for _ in range(2):
        with pytest.raises(ValueError, match=r"repeats the name 'a\.txt'"):
            dataset[0]


def test_repeated_folders_and_litter_hide_nothing(tar):
    pack(tar, [("v1.2", FOLDER), ("README", b""), ("._a.jpg", b"")] * 2 + [("a.jpg", b"")])
    pack(tar, {"a.jpg": FOLDER}, mode="a")
    assert len(TarDataset(tar)) == 1


@pytest.mark.parametrize("value", ["first", "Last", True, ["last"]])
def test_a_bad_value(tar, value):
    with pytest.raises(ValueError, match="'last' or 'separate', not"):
        TarDataset(restarted(tar), repeats=value)


@pytest.mark.parametrize("seed", range(10))
def test_a_restarted_counter_with_missing_fields_reads_as_in_webdataset(tar, seed):
    rng = random.Random(seed)
    names = [
        f"{key}.{field}"
        for key in [*range(10)] * 3
        for field in rng.sample(["jpg", "txt", "cls"], rng.randint(1, 3))
    ]
    pack(tar, [(name, b"%d" % n) for n, name in enumerate(names)])
    theirs = [
        {"__key__": sample["__key__"]} | {f".{k}": v for k, v in sample.items() if k[0] != "_"}
        for sample in webdataset.WebDataset([tar.as_uri()], shardshuffle=False)
    ]
    assert list(TarDataset(tar, repeats="separate")) == theirs and len(theirs) == 30


@pytest.mark.parametrize(
    "names, expected",
    [
        ("a.j b.j a.t b.t", [("a", b"0 2"), ("b", b"1 3")]),
        ("a.j b.j a.t b.t " * 2, [("a", b"0 2"), ("b", b"1 3"), ("a", b"4 6"), ("b", b"5 7")]),
        ("a.j b.j a.t b.t ./a.j", [("a", b"0 2"), ("b", b"1 3"), ("a", b"4")]),
        ("a.j a.t a.j a.t", [("a", b"0 1"), ("a", b"2 3")]),
        ("a.j b.j a.t b.j", [("a", b"0"), ("b", b"1"), ("a", b"2"), ("b", b"3")]),
    ],
)
def test_far_apart_members_meet_but_never_across_a_restart(tar, names, expected):
    pack(tar, [(name, b"%d" % n) for n, name in enumerate(names.split())])
    assert separate(tar) == expected


def test_a_link_gets_the_target_of_its_own_round(tar):
    def one_round(data):
        links = [("soft.jpg", link("a.jpg")), ("hard.jpg", hard_link("a.jpg"))]
        return [("ahead.jpg", link("blob")), ("a.jpg", data), *links, ("blob", data)]

    pack(tar, [("once.jpg", link("a.jpg")), *one_round(b"1"), *one_round(b"2")])
    assert [data for _, data in separate(tar)] == [b"1"] * 5 + [b"2"] * 4


def test_names_with_equal_hashes_stay_apart(tar, monkeypatch):
    monkeypatch.setattr(members, "hash", len, raising=False)
    pack(tar, {"a.j": b"1", "b.j": b"2", "c.j": link("b.j"), "b.t": b"3", "a.t": b"4"})
    assert separate(tar) == [("a", b"1 4"), ("b", b"2 3"), ("c", b"2")]
