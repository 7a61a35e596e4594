"""Names that do not show which files belong together are refused, and an option settles them."""

import os

import pytest
from tar_files import link, pack

from loaderlab import TarDataset

pytestmark = pytest.mark.filterwarnings("ignore:Samples have different fields")

ORDINARY = [f"{n}.jpg" for n in range(30)]


def each(keys, fields):
    return [f"{key}.{field}" for key in keys.split() for field in fields.split()]


def packed(path, names):
    return pack(path, [(name, name.encode()) for name in names])


def groups(source, **options):
    """The names in each sample."""
    samples = TarDataset(source, **options)
    return [[data.decode() for data in [*sample.values()][1:]] for sample in samples]


def by_stem(names, stem):
    found = {}
    for name in names:
        found.setdefault(stem(name), []).append(name)
    return list(found.values())


DOTTED = {
    "classes": each("cat dog", "0.jpg 1.jpg"),
    "unequal classes": ["cat.0.jpg", "cat.1.jpg", "dog.0.jpg"],
    "many classes": each("a b c d e f", "0.jpg 1.jpg"),
    "frames with labels": each("frame.0001 frame.0002", "jpg json"),
    "frames of two kinds": ["frame.0001.jpg", "frame.0002.png"],
    "frames beside one note": [*(f"frame.{n}.jpg" for n in range(9)), "frame.json"],
    "versions": ["img.v2.001.png", "img.v2.002.png"],
    "numbered words": each("cat dog", "img1.jpg img2.jpg img3.jpg"),
    "long numbers in words": each("a b c", "f001.jpg f002.jpg"),
    "dates": ["2024.01.05.jpg", "2024.01.06.jpg"],
    "dates beside a note": ["log.2024-01.csv", "log.2024-02.csv", "log.txt"],
    "decimals": ["lr_0.1.json", "lr_0.01.json"],
    "hashes": ["a_jpg.rf.3fa9c1.jpg", "a_jpg.rf.77b0de.jpg", "b_jpg.rf.c0ffee.jpg"],
    "initials": ["J. Smith.jpg", "J. Doe.jpg"],
    "initials without a space": ["J.Smith.jpg", "J.Doe.jpg"],
    "people": ["john.smith.jpg", "john.doe.jpg", "mary.jones.jpg", "mary.lee.jpg"],
    "many words": each("photo", "ana.jpg bo.jpg chen.jpg dev.jpg eva.jpg"),
    "a pair of numbers among others": [*ORDINARY, "x.1.jpg", "x.2.jpg"],
    "a pair of words among others": [*ORDINARY, "st.louis.jpg", "st.paul.jpg"],
    "a copy among others": [*ORDINARY, "7.final.jpg"],
    "two copies among others": [*ORDINARY, "7.final.jpg", "8.final.jpg"],
    "numbered copies": each("a b c", "jpg json 1.jpg 1.json"),
    "views of one among others": [*ORDINARY, "x.0.jpg", "x.1.jpg", "x.json"],
    "far apart, in a folder": ["v1.2/x.1.jpg", *ORDINARY, "v1.2/x.2.jpg"],
}


@pytest.mark.parametrize("names", DOTTED.values(), ids=DOTTED)
def test_dotted_base_names_are_refused_until_an_option_settles_them(tar, names, scans):
    packed(tar, names)
    first = by_stem(names, lambda name: name.replace("v1.2/", "").split(".")[0])
    assert groups(tar, group_by="first-dot") == first
    with pytest.raises(ValueError, match=r"shard\.tar has '.*one sample '.*group_by=\"last-dot\""):
        TarDataset(tar)
    assert len(scans) == 1  # so the saved index knew
    assert groups(tar, group_by="last-dot") == by_stem(names, lambda name: name.rsplit(".", 1)[0])


FIELDS = {
    "one stereo pair": each("a", "left.jpg right.jpg"),
    "stereo pairs": each("a b c", "left.jpg right.jpg"),
    "a stereo pair among others": [*ORDINARY, "a.left.jpg", "a.right.jpg"],
    "any words that recur": each("a b", "small.png large.png"),
    "half a pair": each("a b", "left.jpg right.jpg")[:-1],
    "depth": each("0007 0008", "png depth.png"),
    "one depth map among others": [*ORDINARY, "7.depth.png"],
    "some masks": [*ORDINARY, *each("1 2 3 4 5", "edges.jpg")],
    "views": each("a b", "0.jpg 1.jpg json"),
    "views of one sample": each("a", "0.jpg 1.jpg json"),
    "any number of views": [*each("a b c", "0.jpg json"), *each("b", "1.jpg 2.jpg"), "c.7.jpg"],
    "cameras": each("a b", "cam0.jpg cam1.jpg"),
    "six cameras": each("a b", "FRONT.jpg BACK.jpg L.jpg R.jpg top-left.jpg top_right.jpg"),
    "compressed fields": each("a b", "t1.nii.gz seg.nii.gz json.gz"),
    "sizes": each("a b", "256x256.jpg 512x512.jpg cls"),
    "other languages": each("a b", "左.jpg 右.jpg"),
    "dots that join nothing": [*ORDINARY, "J. Smith.jpg", *each("frame.1", "jpg json")],
}


@pytest.mark.parametrize("names", FIELDS.values(), ids=FIELDS)
def test_dotted_fields_stay_one_sample(tar, names):
    assert groups(packed(tar, names)) == by_stem(names, lambda name: name.split(".")[0])


def test_the_refusal_is_the_same_from_a_scan_a_saved_index_and_an_open_dataset(tar):
    dataset = TarDataset(packed(tar, ["cat.0.jpg"]))
    packed(tar, ["cat.0.jpg", "cat.1.jpg"])  # the key is still 'cat'
    messages = set()
    for read in (lambda: dataset[0], lambda: dataset[0], lambda: TarDataset(tar, repeats="last")):
        with pytest.raises(ValueError, match=r"'cat\.0\.jpg' and 'cat\.1\.jpg'.* 'cat'") as error:
            read()
        messages.add(str(error.value))
    assert len(messages) == 1


def test_a_key_can_end_at_any_dot(tar):
    packed(tar, [*each("f.1 f.2", "JPG depth.png"), "g.jpg"])
    assert [list(sample) for sample in TarDataset(tar, group_by=2)][1:] == [
        ["__key__", ".jpg", ".depth.png"],
        ["__key__", ".jpg"],
    ]
    assert [len(TarDataset(tar, group_by=n)) for n in (1, 2, 3, "last-dot")] == [2, 3, 5, 5]


@pytest.mark.parametrize(
    "names",
    [
        ["cat.jpg", "a.jpg", "b.jpg", "c.png", "d.png", "cat.png"],
        ["scan.0001", "scan.0002"],
        ["1.2.840.5", "1.2.840.6"],
    ],
)
@pytest.mark.parametrize("repeats", [None, "separate"])
def test_files_that_share_a_key_by_chance(tar, names, repeats):
    with pytest.raises(ValueError, match='group_by="file"'):
        TarDataset(packed(tar, names), repeats=repeats)
    assert groups(tar, group_by="file") == [[name] for name in names]


def test_a_few_orphans_do_not_make_the_pairs_doubtful(tar):
    assert len(TarDataset(packed(tar, [*each("a b", "jpg png"), "c.jpg", "d.png"]))) == 4


@pytest.mark.parametrize("value", ["last", 0, -1, True, 1.0, ["file"]])
def test_a_bad_value(tar, value):
    with pytest.raises(ValueError, match="group_by must be"):
        TarDataset(packed(tar, ["a.jpg"]), group_by=value)


@pytest.mark.parametrize("names", [["cats/one", "cats/two"], [".jpg"]])
def test_files_without_any_sample(tar, names):
    with pytest.raises(ValueError, match=r"shard\.tar has files, such as .* but no samples"):
        TarDataset(packed(tar, names))


def test_data_without_extensions_is_not_skipped_in_silence(tar):
    blobs = [f"blobs/{n}" for n in range(6)]
    with pytest.raises(ValueError, match=r"6 files with no extension, such as 'blobs/0'"):
        TarDataset(packed(tar, [*blobs, "labels.csv"]))
    assert groups(tar, group_by="first-dot") == [["labels.csv"]]
    assert len(TarDataset(packed(tar, [*(f".git/{blob}" for blob in blobs), "a.jpg"]))) == 1
    links = {f"a.v{'x' * n}": link(blob) for n, blob in enumerate(blobs)}
    assert len(TarDataset(pack(tar, dict.fromkeys(blobs, b"") | links))) == 1


@pytest.mark.parametrize(
    "shards",
    [
        ["a.jpg a.cls b.jpg", "b.cls c.jpg c.cls"],
        ["a.jpg b.jpg", "", "x.cls b.cls"],
        ["a.jpg a.cls a.txt b.jpg b.cls b.npy", "c.jpg", "b.txt"],
    ],
)
def test_a_sample_that_is_split_over_two_shards(tmp_path, shards):
    paths = [packed(tmp_path / f"{n}.tar", names.split()) for n, names in enumerate(shards)]
    for _ in ("scanned", "from the saved index"):
        with pytest.raises(ValueError, match=r"0\.tar .*\d\.tar .*sample 'b' .*=\"separate\""):
            TarDataset(paths)
    assert groups(paths, repeats="separate") == [own for path in paths for own in groups(path)]


@pytest.mark.parametrize("repeats", [None, "last", "warn"])
def test_a_split_sample_is_found_after_a_whole_one_with_its_key(tmp_path, repeats):
    shards = [["7.jpg", "7.cls"], ["7.jpg"], ["7.cls"]]
    paths = [packed(tmp_path / f"{n}.tar", names) for n, names in enumerate(shards)]
    with pytest.raises(ValueError, match=r"1\.tar has '7\.jpg' and .*2\.tar has '7\.cls'"):
        TarDataset(paths, repeats=repeats)


def test_a_sample_of_one_file_is_never_split(tmp_path):
    paths = [packed(tmp_path / f"{n}.tar", ["7.jpg", "7.png"]) for n in range(2)]
    assert groups(paths, group_by="file") == [["7.jpg"], ["7.png"]] * 2


def test_each_shard_may_use_the_same_keys(tmp_path):
    names = ["a.cls", "a.jpg", "a.txt", "b.png"]
    paths = [packed(tmp_path / "0.tar", names), packed(tmp_path / "1.tar", ["a.jpg", "b.png"])]
    assert len(TarDataset(paths)) == 4


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids such names")
def test_names_are_shown_as_text(tmp_path):
    path = tmp_path / "a\x1b[2J\n.tar"
    for names in (["\x1b.j"] * 2, ["\x1b.1.\n", "\x1b.2.\n"], ["\x1b"]):
        with pytest.raises(ValueError) as error:
            TarDataset(packed(path, names))
        assert str(error.value).isprintable()
    with pytest.warns(UserWarning) as seen:
        TarDataset([{"url": packed(path, ["\n.\x1b", "b.\n"]), "nsamples": 1}])
    assert [str(warning.message).isprintable() for warning in seen] == [True, True]
    with pytest.raises(FileNotFoundError) as error:
        TarDataset(f"{path}x")
    assert str(error.value).isprintable()
