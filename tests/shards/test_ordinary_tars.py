"""Archives as people make them, and the samples that each must give."""

import os
import shutil
import subprocess
import tarfile

import pytest
from tar_files import FOLDER, hard_link, link, pack

from loaderlab import TarDataset

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FORMATS = {"gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT, "ustar": tarfile.USTAR_FORMAT}
needs_gnu_tar = pytest.mark.skipif(
    not shutil.which("tar") or "GNU" not in subprocess.getoutput("tar --version"),
    reason="needs GNU tar",
)


def jpgs(path, **options):
    return {sample["__key__"]: sample[".jpg"] for sample in TarDataset(path, **options)}


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
def test_long_and_foreign_names_are_intact(tar, format):
    keys = ["d" * 90 + "/" + "e" * 40 + "/" + "f" * 90, "写真/猫", "사진/고양이", "café", "a b"]
    pack(tar, {f"{key}.jpg": key.encode() for key in keys}, format=format)
    for _ in ("scanned", "from the saved index"):
        assert list(jpgs(tar).items()) == [(key, key.encode()) for key in keys]


@pytest.mark.parametrize("format", ["gnu", "ustar"])
@pytest.mark.parametrize("key, encoding", [("café", "latin-1"), ("猫", "cp932"), ("개", "euc-kr")])
def test_names_in_a_legacy_encoding_keep_their_bytes(tar, format, key, encoding):
    pack(tar, {f"{key}.jpg": b"1"}, format=FORMATS[format], encoding=encoding)
    for _ in ("scanned", "from the saved index"):
        [found] = jpgs(tar)
        assert found.encode(errors="surrogateescape") == key.encode(encoding)
        assert jpgs(tar, encoding=encoding) == {key: b"1"}


def test_dot_slash_and_folder_entries_change_nothing(tar):
    plain = {"v1.2/a.jpg": b"1", "v1.2/x.y/b.jpg": b"2"}
    dotted = {"./": FOLDER, "./v1.2": FOLDER, "./v1.2/x.y/": FOLDER}
    dotted |= {f"./{name}": data for name, data in plain.items()}
    assert jpgs(pack(tar, dotted)) == jpgs(pack(tar, plain)) == {"v1.2/a": b"1", "v1.2/x.y/b": b"2"}


def test_litter_is_not_a_sample(tar):
    litter = ["._a.jpg", "d/._a.jpg", ".DS_Store", "d/.DS_Store", "__MACOSX/b.jpg"]
    litter += ["d/__MACOSX/e/b.jpg", "README", "v1.2/LICENSE", "ends-in-a-dot."]
    pack(tar, dict.fromkeys(litter, b"x") | {"a.jpg": b"1", "pipe.jpg": (tarfile.FIFOTYPE, "")})
    assert list(TarDataset(tar)) == [{"__key__": "a", ".jpg": b"1"}]


def test_fields_are_lower_case_and_keys_keep_theirs(tar):
    assert jpgs(pack(tar, {"IMG.JPG": b"1", "img.jpg": b"2"})) == {"IMG": b"1", "img": b"2"}


def test_two_files_never_share_a_field(tar):
    with pytest.raises(ValueError, match=r"both 'a\.JPG' and 'a\.jpg'"):
        TarDataset(pack(tar, {"a.JPG": b"1", "a.jpg": b"2"}))


@pytest.mark.parametrize("gap", [1, 100_000])
def test_a_scattered_sample_is_placed_at_its_first_member(tar, gap):
    pack(tar, {"b.jpg": b"B", "a.jpg": b"A" * gap, "a.cls": b"0", "b.cls": b"1"})
    assert list(TarDataset(tar)) == [
        {"__key__": "b", ".jpg": b"B", ".cls": b"1"},
        {"__key__": "a", ".jpg": b"A" * gap, ".cls": b"0"},
    ]


def test_links_give_their_targets_bytes(tar):
    members = {
        "d/ahead.jpg": link("../blobs/f00d"),
        "./blobs/f00d": b"blob",
        "d/hard.jpg": hard_link("./blobs/f00d"),
        "chain.jpg": link("d/ahead.jpg"),
        "latest.v2": link("blobs"),
        "through.jpg": link("latest.v2/f00d"),
        "dangling-but-no-sample": link("nowhere"),
    }
    assert jpgs(pack(tar, members)) == dict.fromkeys(
        ["d/ahead", "d/hard", "chain", "through"], b"blob"
    )


def test_a_link_may_point_behind_its_samples_other_members(tar):
    pack(tar, {"blob": b"early", "a.cls": b"1", "a.jpg": link("blob"), "a.png": link("blob")})
    assert TarDataset(tar)[0] == {"__key__": "a", ".cls": b"1", ".jpg": b"early", ".png": b"early"}


@pytest.mark.parametrize("to", [link("gone.jpg"), hard_link("gone.jpg"), link("/b.jpg")])
def test_a_link_out_of_the_archive_is_an_error(tar, to):
    with pytest.raises(ValueError, match=r"shard\.tar has a link 'a\.jpg' .* not in the archive"):
        TarDataset(pack(tar, {"b.jpg": b"1", "a.jpg": to}))


def test_a_loop_of_links_is_an_error(tar):
    with pytest.raises(ValueError, match="loop"):
        TarDataset(pack(tar, {"a.jpg": link("b.jpg"), "b.jpg": link("a.jpg")}))


def test_an_appended_name_gives_the_later_bytes(tar):
    pack(tar, {"a.jpg": b"old", "hard.jpg": hard_link("a.jpg"), "soft.jpg": link("a.jpg")})
    pack(tar, {"./a.jpg": b"newer"}, mode="a")
    found = jpgs(tar, repeats="last")
    assert list(found.items()) == [("a", b"newer"), ("hard", b"old"), ("soft", b"newer")]


def test_empty_member_and_empty_archive(tar):
    assert jpgs(pack(tar, {"a.jpg": b""})) == {"a": b""}
    assert len(TarDataset(pack(tar, {}))) == len(TarDataset(pack(tar, {"./": FOLDER}))) == 0


def test_samples_with_different_fields_are_read_with_one_warning(tar):
    pack(tar, {"J. Smith.jpg": b"1", "a.jpg": b"3", "b.jpg": b"4"})
    for _ in ("scanned", "from the saved index"):
        with pytest.warns(UserWarning, match=r"'J' in shard\.tar has \. smith\.jpg") as seen:
            dataset = TarDataset([tar, tar])
        assert len(seen) == 1
        assert dataset[0] == {"__key__": "J", ". smith.jpg": b"1"}


def test_fields_that_differ_between_shards_warn_too(tmp_path):
    one = pack(tmp_path / "1.tar", {"a.jpg": b"", "b.jpg": b""})
    with pytest.warns(UserWarning, match=r"'c' in 2\.tar has \.png, but 'a' in 1\.tar has \.jpg"):
        TarDataset([one, pack(tmp_path / "2.tar", {"c.png": b""})])


def test_a_name_that_looks_like_a_magic_number(tar):
    assert jpgs(pack(tar, {"BZh9.jpg": b"1"})) == {"BZh9": b"1"}


@needs_gnu_tar
@pytest.mark.parametrize("format", ["gnu", "oldgnu", "pax", "ustar", "v7"])
def test_what_the_tar_command_writes(tmp_path, format):
    folder = tmp_path / "in"
    (folder / "v1.0").mkdir(parents=True)
    (folder / "v1.0/a.JPG").write_bytes(b"a" * 513)
    (folder / "b.jpg").write_bytes(b"old")
    os.link(folder / "v1.0/a.JPG", folder / "hard.jpg")
    os.symlink("v1.0/a.JPG", folder / "soft.jpg")
    subprocess.run(["tar", "cf", "../x.tar", f"--format={format}", "."], cwd=folder, check=True)
    (folder / "b.jpg").write_bytes(b"new")
    subprocess.run(["tar", "rf", "../x.tar", "b.jpg"], cwd=folder, check=True)
    expected = dict.fromkeys(["v1.0/a", "hard", "soft"], b"a" * 513) | {"b": b"new"}
    assert jpgs(tmp_path / "x.tar", repeats="last") == expected


@needs_gnu_tar
@pytest.mark.parametrize(
    "options",
    [["--format=gnu"], *(["--format=pax", f"--sparse-version={v}"] for v in ("0.0", "0.1", "1.0"))],
)
def test_a_sparse_member_is_refused_by_name(tmp_path, options):
    with open(tmp_path / "holes.bin", "wb") as file:
        file.seek(2**20)
        file.write(b"end")
    subprocess.run(["tar", "cSf", "x.tar", *options, "holes.bin"], cwd=tmp_path, check=True)
    if (tmp_path / "x.tar").stat().st_size > 2**20:
        pytest.skip("this file system has no holes")
    with pytest.raises(ValueError, match=r"'holes\.bin' as a sparse file"):
        TarDataset(tmp_path / "x.tar")


@needs_gnu_tar
@pytest.mark.parametrize("name", ["in", "in/a.jpg", "n" * 120 + ".jpg"])
def test_an_incremental_backup_is_refused(tmp_path, name):
    (tmp_path / "in").mkdir()
    for file in ("in/a.jpg", "n" * 120 + ".jpg"):
        (tmp_path / file).write_bytes(b"1")
    subprocess.run(["tar", "cGf", "x.tar", name], cwd=tmp_path, check=True)
    with pytest.raises(ValueError, match="incremental"):
        TarDataset(tmp_path / "x.tar")
