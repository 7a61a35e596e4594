"""The same answers as tarfile on generated archives, and as wids on clean shards."""

import posixpath
import re
import tarfile
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tar_files import hard_link, link, pack

from loaderlab import TarDataset
from loaderlab.lessons.tar_shards.wids_command import widsindex

names = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "", "./", "v1.2/", "写真/", "d" * 110 + "/", "__MACOSX/"]),
    st.sampled_from(["a", "b", "._a"]) | st.text("aé猫고 -_", min_size=1, max_size=4),
    st.sampled_from([".jpg", ".cls", ".PNG", ".seg.png", ""]),
)
contents = st.builds(
    lambda pattern, size: (pattern * size)[:size],
    st.binary(min_size=1, max_size=7),
    st.sampled_from([0, 1, 511, 512, 513, 40_000]),
)


@st.composite
def archives(draw):
    members = draw(st.lists(st.tuples(names, contents), max_size=10))
    targets = [name for name, _ in members]
    for number in range(draw(st.integers(0, 3)) if targets else 0):
        target = draw(st.sampled_from(targets))
        to = draw(st.sampled_from([hard_link(target), link(f"../{target}")]))
        members.append((f"links/{number}.jpg", to))
    return members + draw(st.lists(st.tuples(names, contents), max_size=3))


def read_with_tarfile(path):
    samples = {}
    with tarfile.open(path, encoding="utf-8") as tar:
        for member in tar.getmembers():
            match = re.fullmatch(r"((?:.*/)?[^./]+)(\.[^/]+)", posixpath.normpath(member.name))
            if match and "__MACOSX" not in member.name:
                sample = samples.setdefault(match[1], {"__key__": match[1]})
                sample[match[2].lower()] = tar.extractfile(member).read()
    return list(samples.values())


@pytest.mark.filterwarnings("ignore:Samples have different fields")
@mock.patch("loaderlab.shards.files.time.sleep", new=id)  # no shard is written twice
@settings(max_examples=150)
@given(archives(), st.sampled_from([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]))
def test_generated_archives_read_as_with_tarfile(members, format):
    with tempfile.TemporaryDirectory() as folder:
        path = pack(Path(folder, "x.tar"), members, format=format)
        expected = read_with_tarfile(path)
        read = partial(TarDataset, path, index_dir=folder, repeats="last", group_by="first-dot")
        if members and not expected:
            pytest.raises(ValueError, read).match("no samples")
        else:
            assert list(read()) == list(read()) == expected  # scanned, and from the saved index


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_order_is_that_of_wids(tmp_path):
    wids = pytest.importorskip("wids")
    for shard, keys in {"9": "zam", "10": "q", "2": "cb"}.items():
        members = {f"x/{key}{ext}": (key + ext).encode() for key in keys for ext in (".b", ".a.c")}
        pack(tmp_path / f"{shard}.tar", members)
    widsindex("create 9.tar 10.tar 2.tar -o index.json", tmp_path)
    theirs = wids.ShardListDataset(str(tmp_path / "index.json"), localname=str, transformations=[])
    expected = [
        {"__key__": sample["__key__"], ".b": sample[".b"].read(), ".a.c": sample[".a.c"].read()}
        for sample in map(theirs.__getitem__, range(6))
    ]
    assert list(TarDataset(tmp_path / "index.json")) == expected
    assert list(TarDataset(tmp_path / "*.tar")) == expected
    assert sorted(wids.ShardedSampler(TarDataset(tmp_path / "*.tar"))) == list(range(6))
