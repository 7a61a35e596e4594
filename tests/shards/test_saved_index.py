"""The saved index spares a scan, and is never the cause of a wrong answer."""

import json
import os
import pickle
import struct
import subprocess
import sys
import time
import zlib
from pathlib import Path
from types import SimpleNamespace

import pytest
from tar_files import labels, numbered, pack

from loaderlab import TarDataset
from loaderlab.shards import files, progress, saved, shard

# The shard alone, without torch's seconds of import.
INDEXER = """
import os, sys, types
from pathlib import Path
import loaderlab
package = sys.modules["loaderlab.shards"] = types.ModuleType("loaderlab.shards")
package.__path__ = [os.path.join(loaderlab.__path__[0], "shards")]
from loaderlab.shards import progress, saved, shard
{before}
one = shard.Shard(Path(sys.argv[1]), "utf-8", saved.default_folder(), progress.Progress(1))
print(len(one.index))
"""


def indexer(tar, before=""):
    command = [sys.executable, "-c", INDEXER.format(before=before), tar]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    )


def test_reopening_scans_nothing_and_nothing_is_written_beside_the_shard(tar, scans, indexes):
    numbered(tar, range(3))
    assert labels(TarDataset(tar)) == labels(TarDataset(tar)) == [0, 1, 2]
    assert len(scans) == 1
    assert list(tar.parent.iterdir()) == [tar]
    assert [path.suffix for path in indexes.iterdir()] == [".idx"]


def test_a_pickled_dataset_needs_no_scan_even_without_the_cache(tar, scans, indexes):
    dataset = TarDataset(numbered(tar, range(3)))
    dataset[0]
    next(indexes.iterdir()).unlink()
    assert labels(pickle.loads(pickle.dumps(dataset))) == [0, 1, 2]
    assert len(scans) == 1


def test_the_file_is_as_documented(tar, indexes):
    TarDataset(pack(tar, {"é.a": b"abc", "é.b": b"de", "é.c": b"f"}, format=1))
    data = next(indexes.iterdir()).read_bytes()
    magic, version, checksum, length = struct.unpack_from("<8sIIQ", data)
    assert (magic, version, checksum) == (b"LLTARIDX", 4, zlib.crc32(data[24:]))
    status = tar.stat()
    assert json.loads(data[24 : 24 + length]) == {
        "stamp": [status.st_size, status.st_mtime_ns, status.st_ctime_ns],
        "byteorder": sys.byteorder,
        "rows": ["<BBHBBHBB", 20],
        "arrays": [["H", 1], ["B", 1], ["B", 1]],
        "field_names": [".a", ".b", ".c"],
        "field_sets": [[[".a", ".b", ".c"], 1, "é"]],
        "shared_fields": [".a", ".b", ".c"],
        "runs": 1,
        "repeated": "",
        "ambiguous": "",
    }
    rows = struct.pack("<BBHBBHBB", 0, 0, 512, 3, 0, 2048, 1, 2) + bytes([1, 1, *[0] * 8])
    assert data[24 + length :] == rows + struct.pack("=HBB", 1536, 2, 1) + "é".encode()


def test_any_damage_rebuilds_it(tar, scans, indexes):
    TarDataset(numbered(tar, range(3)))
    [place] = indexes.iterdir()
    good = place.read_bytes()
    spoilt = [good[:n] for n in range(0, len(good), 7)] + [good + b"x"]
    spoilt += [good[:n] + bytes([good[n] ^ 1]) + good[n + 1 :] for n in range(len(good))]
    for data in spoilt:
        place.write_bytes(data)
        assert labels(TarDataset(tar)) == [0, 1, 2]
        assert place.read_bytes() == good
    assert len(scans) == 1 + len(spoilt)


def test_a_newer_version_is_rebuilt(tar, scans, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(saved, "VERSION", saved.VERSION + 1)
        TarDataset(numbered(tar, range(3)))
    assert labels(TarDataset(tar)) == [0, 1, 2]
    assert len(scans) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="Windows reports no change time")
def test_a_change_that_keeps_the_size_and_the_modification_time(tar):
    for turn in range(10):
        numbered(tar, [turn, turn + 1])
        os.utime(tar, ns=(0, 0))
        assert [sample["__key__"] for sample in TarDataset(tar)][0] == f"{turn:04d}"


@pytest.mark.parametrize("how", ["in place", "renamed over", "appended"])
def test_an_open_dataset_never_gives_old_bytes(tar, how):
    dataset = TarDataset(pack(tar, {"a.txt": b"old", "b.txt": b"old"}), repeats="last")
    assert dataset[1][".txt"] == b"old"
    new = {"a.txt": b"new" * 999, "b.txt": b"new"}
    if how == "renamed over":
        os.replace(pack(tar.with_name("next.tar"), new), tar)
    else:
        pack(tar, new, mode="a" if how == "appended" else "w")
    assert [sample[".txt"] for sample in dataset] == list(new.values())


def test_an_open_dataset_refuses_to_renumber_its_samples(tar):
    dataset = TarDataset(numbered(tar, [0, 1]))
    numbered(tar, [1, 0])
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"shard\.tar changed while in use"):
            dataset[0]


def test_truncation_under_an_open_dataset_never_gives_short_bytes(tar):
    dataset = TarDataset(pack(tar, {"a.txt": b"a" * 2000}))
    dataset[0]
    os.truncate(tar, 1000)
    with pytest.raises(ValueError, match=r"shard\.tar is truncated"):
        dataset[0]


def test_a_change_during_the_scan_saves_nothing(tar, indexes, monkeypatch):
    build = shard.build_index
    monkeypatch.setattr(
        shard, "build_index", lambda *a, **k: (build(*a, **k), numbered(tar, [7]))[0]
    )
    with pytest.raises(RuntimeError, match="changed during the scan"):
        TarDataset(numbered(tar, range(3)))
    assert not indexes.exists()


def test_a_kill_while_saving_leaves_nothing_wrong(tar, indexes):
    numbered(tar, range(3))
    stall = """
def stop_at_half(draft, place):
    os.truncate(draft, os.path.getsize(draft) // 2)
    print("writing", flush=True)
    input()
os.replace = stop_at_half
"""
    with indexer(tar, stall) as process:
        assert process.stdout.readline() == "writing\n"
        process.kill()
    assert list(indexes.glob("*.idx")) == []
    assert labels(TarDataset(tar)) == [0, 1, 2]


def test_two_processes_saving_at_once(tar, indexes, scans):
    numbered(tar, range(50))
    wait = "rename = os.replace; os.replace = lambda *a: (input('ready\\n'), rename(*a))"
    processes = [indexer(tar, wait) for _ in range(2)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 2
    assert [process.communicate("\n")[0] for process in processes] == ["50\n"] * 2
    assert labels(TarDataset(tar)) == list(range(50))
    assert (len(scans), len(list(indexes.iterdir()))) == (0, 1)


def test_equal_base_names_in_two_folders(tmp_path, scans):
    paths = [numbered(tmp_path / str(n) / "shard.tar", [n]) for n in range(2)]
    assert labels(TarDataset(paths)) == labels(TarDataset(paths)) == [0, 1]
    assert len(scans) == 2


def test_a_read_only_folder(tar, scans):
    numbered(tar, range(3)).chmod(0o444)
    tar.parent.chmod(0o555)
    try:
        assert labels(TarDataset(tar)) == labels(TarDataset(tar)) == [0, 1, 2]
    finally:
        tar.parent.chmod(0o755)
    assert (len(scans), list(tar.parent.iterdir())) == (1, [tar])


def test_a_moved_folder_with_its_indexes(tar, tmp_path):
    spec = {"wids_version": 1, "shardlist": [{"url": numbered(tar, range(3)).name}]}
    (tar.parent / "index.json").write_text(json.dumps(spec), encoding="utf-8")
    TarDataset(tar.parent / "index.json", index_dir=tar.parent)
    moved = tar.parent.rename(tmp_path / "moved")
    assert labels(TarDataset(moved / "index.json", index_dir=moved)) == [0, 1, 2]


def test_nowhere_to_save_warns_and_works(tar):
    numbered(tar, range(3))
    with pytest.warns(UserWarning, match="cannot be saved.*index_dir"):
        assert labels(TarDataset(tar, index_dir=Path(tar, "below-a-file"))) == [0, 1, 2]


def test_only_a_long_scan_shows_progress(tar, capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 1000)
    TarDataset(numbered(tar, range(3)))
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    TarDataset(tar)
    assert capsys.readouterr().err == ""  # saved, so there is no scan
    TarDataset(numbered(tar, range(4)))
    shown = capsys.readouterr().err
    assert " 0%" in shown and "100%" in shown and shown.endswith("\n")


def test_a_shard_dated_in_the_future_causes_no_wait(tar, monkeypatch):
    os.utime(numbered(tar, [1]), (0, time.time() + 10**6))
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    assert labels(TarDataset(tar)) == [1]
    assert sum(waits) <= 2


@pytest.mark.parametrize(
    "platform, modified, ctime, wait",
    [
        ("win32", 1000, 500.25, 1.5),  # FAT: a creation time has fractions, a write time has none
        ("win32", 500.25, 1000, 0),  # a fresh copy that kept its modification time
        ("linux", 500.25, 1000, 1.5),
    ],
)
def test_the_wait_follows_the_time_that_a_write_sets(monkeypatch, platform, modified, ctime, wait):
    status = SimpleNamespace(st_size=1, st_mtime_ns=modified * 10**9, st_ctime_ns=ctime * 10**9)
    waits = []
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(files, "os", SimpleNamespace(fstat=lambda _: status))
    monkeypatch.setattr(files, "time", SimpleNamespace(time=lambda: 1000.5, sleep=waits.append))
    files.settled_stamp(0)
    assert sum(waits) == wait
