import json
import os
from pathlib import Path

import numpy as np
import pytest
import webdataset
from tar_files import labels, numbered, pack

from loaderlab import TarDataset
from loaderlab.shards import sources

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "run [1] é"
    numbered(folder / "b.tar", [2])
    numbered(folder / "a.tar", [0, 1])
    numbered(folder / "sub" / "a.tar", [3])
    return folder


def index(folder, name="index.json", encoding="utf-8", **spec):
    (folder / name).write_text(json.dumps({"wids_version": 1, **spec}), encoding=encoding)
    return folder / name


def urls(*names):
    return [{"url": name} for name in names]


def test_paths_lists_and_globs(folder):
    assert labels(TarDataset(str(folder / "a.tar"))) == [0, 1]
    assert labels(TarDataset([folder / "b.tar", str(folder / "a.tar")])) == [2, 0, 1]
    assert labels(TarDataset(folder / "*.tar")) == [0, 1, 2]
    assert labels(TarDataset(folder / "**" / "a.tar")) == [0, 1, 3]


@pytest.mark.parametrize(
    "text",
    [
        "@/s-{08..11}.tar",
        "@/s-{11..08..2}.tar",
        "@/{b,s-{09,10},a}.tar",
        "@/{.,sub}/a.tar",
        "@/b.tar::@/s-{08..09}.tar::sub/a.tar",
        "file:@/{b,a}.tar::file://@/s-10.tar",
        "file://localhost@/b.tar",
        "file:sub/a.tar",
    ],
)
@pytest.mark.skipif(os.name == "nt", reason="webdataset takes a backslash for an escape")
def test_a_spelling_means_what_it_means_to_webdataset(folder, monkeypatch, text):
    monkeypatch.chdir(folder)
    for number in range(8, 12):
        numbered(folder / f"s-{number:02d}.tar", [number])
    text = text.replace("@", str(folder))
    theirs = [int(sample["cls"]) for sample in webdataset.WebDataset(text, shardshuffle=False)]
    assert labels(TarDataset(text)) == theirs


@pytest.mark.parametrize("name", ["{a,b}", "{a", "a.tar::b", "%61", "a#b", "a?b", "a b", "100%"])
@pytest.mark.skipif(os.name == "nt", reason="Windows forbids some of these names")
def test_a_real_name_wins_over_a_pattern(folder, name):
    path = numbered(folder / f"{name}.tar", [7])
    for source in (path, str(path), path.as_uri(), urls(path)):
        assert labels(TarDataset(source)) == [7]
    inside = numbered(folder / name / "c.tar", [8]).parent
    for source in (inside / "*.tar", inside / "{c,c*}.tar", f"file:{inside}/{{c,c}}.tar"):
        assert set(labels(TarDataset(source))) == {8}


def test_a_file_url_is_read_with_and_without_decoding(folder):
    plain, encoded = numbered(folder / "c d.tar", [8]), folder / "c%20d.tar"
    assert labels(TarDataset(f"file:{encoded}")) == [8]
    numbered(encoded, [7])
    assert labels(TarDataset([f"file:{encoded}", plain.as_uri(), encoded.as_uri()])) == [7, 8, 7]
    assert labels(TarDataset(index(folder, shardlist=urls(f"file:{folder}/b.tar")))) == [2]


def test_a_list_can_mix_every_spelling(folder):
    entry = {"url": f"file:{folder}/a.tar", "nsamples": 2, "filesize": 1, "md5sum": "unchecked"}
    source = [entry, folder / "{b,sub/a}.tar", {"url": folder / "b.tar"}, f"{folder}/a*.tar"]
    assert labels(TarDataset(source)) == [0, 1, 2, 3, 2, 0, 1]


@pytest.mark.parametrize("count", [5, np.int64(5), 5.0, "5"])
def test_a_shard_that_has_lost_samples_is_refused(folder, count):
    with pytest.raises(ValueError, match=r"counts 5 samples in .*a\.tar, but it holds 2"):
        TarDataset([{"url": folder / "a.tar", "nsamples": count}])


def test_a_count_that_wids_made_of_scattered_samples_is_no_loss(folder):
    pack(folder / "a.tar", dict.fromkeys(["a.j", "b.j", "a.t", "b.t"], b""))
    with pytest.warns(UserWarning, match="counts 4 samples"):
        assert len(TarDataset([{"url": folder / "a.tar", "nsamples": 4}])) == 2


@pytest.mark.parametrize("pattern", ["{a*,*}.tar", "{a,?}.tar", "**/**/b.tar"])
def test_globs_that_overlap_give_a_shard_once(folder, pattern):
    assert labels(TarDataset(folder / pattern)) == ([2] if "b" in pattern else [0, 1, 2])


@pytest.mark.skipif(os.name == "nt", reason="links need a permission")
@pytest.mark.parametrize("name, target", [("latest.tar", "b.tar"), ("latest", "sub")])
def test_a_glob_that_reaches_a_shard_again_through_a_link_is_refused(folder, name, target):
    (folder / name).symlink_to(target)
    with pytest.raises(ValueError, match="matches one file twice.*latest"):
        TarDataset(folder / "**" / "*.tar")


def test_a_relative_path_survives_a_change_of_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    dataset = TarDataset("*.tar")
    monkeypatch.chdir(folder / "sub")
    assert labels(dataset) == [0, 1, 2]


def test_a_tilde_is_the_home_folder(folder, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    assert labels(TarDataset("~/b*.tar")) == [2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_wids_index_keeps_its_order(folder, encoding):
    shards = urls("b.tar", str(folder / "sub/a.tar"), (folder / "a.tar").as_uri())
    assert labels(TarDataset(index(folder, encoding=encoding, shardlist=shards))) == [2, 3, 0, 1]


def test_nested_datasets_and_bases(folder):
    index(folder / "sub", shardlist=urls("a.tar"))
    parts = [{"source_url": "sub/index.json"}, {"base": "sub", "shardlist": urls("a.tar")}]
    assert labels(TarDataset(index(folder, shardlist=urls("b.tar"), datasets=parts))) == [2, 3, 3]
    inherits = index(folder, base="sub", datasets=[{"shardlist": urls("a.tar")}])
    assert labels(TarDataset(inherits)) == [3]


def test_downloaded_shards_are_found_beside_an_index_with_a_remote_base(folder):
    assert labels(TarDataset(index(folder, base="s3://bucket", shardlist=urls("b.tar")))) == [2]


def test_a_shard_that_has_grown_warns_and_is_read_whole(folder):
    with pytest.warns(UserWarning, match=r"counts 1 samples in .*a\.tar, but it holds 2"):
        dataset = TarDataset(index(folder, shardlist=[{"url": "a.tar", "nsamples": 1}]))
    assert labels(dataset) == [0, 1]


@pytest.mark.parametrize(
    "spec, error, message",
    [
        ({"wids_version": 2}, ValueError, "wids_version is 2"),
        ({}, ValueError, "lists no shards"),
        ({"shardlist": ["a.tar"]}, ValueError, "list of objects"),
        ({"shardlist": [{"nsamples": 1}]}, ValueError, "url is None"),
        ({"shardlist": [{"url": "a.tar", "nsamples": "many"}]}, ValueError, "not 'many'"),
        ({"shardlist": urls("gone.tar")}, FileNotFoundError, r"lists 'gone\.tar'"),
        ({"shardlist": urls("s3://bucket/a.tar")}, ValueError, "not a local file"),
        ({"shardlist": urls("pipe:cat a.tar")}, ValueError, "not a local file"),
        ({"datasets": [{"name": "x"}]}, ValueError, "neither a shardlist"),
        ({"datasets": [{"source_url": "index.json"}] * 50}, ValueError, "include itself"),
    ],
)
def test_a_bad_wids_index(folder, spec, error, message):
    with pytest.raises(error, match=message):
        TarDataset(index(folder, **spec))


@pytest.mark.parametrize("text", ["", '{"wids_version": 1,', "[" * 100_000])
def test_bad_json(folder, text):
    (folder / "index.json").write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=r"index\.json is not valid JSON"):
        TarDataset(folder / "index.json")


def test_json_that_is_too_large(folder, monkeypatch):
    monkeypatch.setattr(sources, "MAX_JSON_BYTES", 10)
    with pytest.raises(ValueError, match="too large"):
        TarDataset(index(folder, shardlist=urls("a.tar")))


@pytest.mark.parametrize(
    "source, error, message",
    [
        ("none-*.tar", FileNotFoundError, r"No file matches none-\*\.tar"),
        ("{a..c}.tar", FileNotFoundError, r"matches c\.tar, which is one of \{a\.\.c\}\.tar"),
        ("a.tar::gone.tar", FileNotFoundError, r"matches gone\.tar"),
        ("file:a.tar#2.tar", FileNotFoundError, r"matches file:a\.tar#2\.tar"),
        ("a.tar::", FileNotFoundError, "matches ''"),
        ("{a,b.tar", FileNotFoundError, "not in pairs"),
        ("{0..99999999999999}.tar", ValueError, "more than 1,000,000"),
        ("{a,{0..9999}{0..9999}{0..9999}}.tar", ValueError, "more than 1,000,000"),
        ("{0..99999999999999}{.tar", ValueError, "more than 1,000,000"),
        ("{a,b}" * 80, ValueError, "more than 1,000,000"),
        ("https://example.invalid/{0..3}.tar", ValueError, "not a local file"),
        ("a.tar::s3://bucket/b.tar", ValueError, "s3://bucket/b.tar is not a local file"),
        ("file://example.invalid/a.tar", ValueError, "not a local file"),
        (urls("pipe:cat a.tar"), ValueError, "not a local file"),
        ([{"nsamples": 2}], TypeError, "as its 'url'"),
        ([("a.tar", 2)], TypeError, r"not \('a\.tar', 2\)"),
        ({"url": "a.tar"}, TypeError, "a list of .* not dict"),
        (Path("sub"), IsADirectoryError, r"\*\.tar"),
        ([], ValueError, "at least one shard"),
        ({"a.tar"}, TypeError, "not set"),
        (None, TypeError, "not NoneType"),
    ],
)
def test_a_bad_source(folder, monkeypatch, source, error, message):
    monkeypatch.chdir(folder)
    with pytest.raises(error, match=message):
        TarDataset(source)
