"""Indexing, workers, threads and descriptors."""

import multiprocessing
import os
import random
import tarfile
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import numpy as np
import psutil
import pytest
import torch
from tar_files import labels, numbered, pack
from torch.utils.data import DataLoader

from loaderlab import TarDataset
from loaderlab.shards import files, shard


@pytest.fixture
def paths(tmp_path):
    groups = [[], [0, 1, 2], [], [], [3], [4, 5], []]
    return [numbered(tmp_path / f"{n}.tar", group) for n, group in enumerate(groups)]


def test_indices_run_through_the_shards_from_either_end(paths):
    dataset = TarDataset(paths, lambda sample: int(sample[".cls"]))
    assert (len(dataset), dataset.lengths) == (6, [0, 3, 0, 0, 1, 2, 0])
    assert [dataset[i] for i in range(-6, 6)] == [*range(6), *range(6)]
    assert dataset[np.uint8(3)] == dataset[torch.tensor(-3)] == 3
    for outside in (6, -7):
        with pytest.raises(IndexError, match=f"{outside} is out of range for 6 samples"):
            dataset[outside]
    for wrong in (1.0, "0001", slice(2)):
        with pytest.raises(TypeError, match="integer"):
            dataset[wrong]


def test_a_second_path_is_not_taken_for_a_transform(paths):
    with pytest.raises(TypeError, match="one list"):
        TarDataset(paths[0], paths[1])


def test_an_index_error_in_the_transform_does_not_end_iteration(paths):
    with pytest.raises(IndexError):
        list(TarDataset(paths, lambda sample: sample[".cls"][5]))


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_after_a_read_in_the_parent(paths, indexes, method):
    dataset = TarDataset(paths, itemgetter(".cls"))
    expected = list(dataset)
    for index in indexes.iterdir():
        index.unlink()
    workers = 2 if method == "fork" else 1  # only forked workers share anything
    loader = DataLoader(
        dataset, None, sampler=[*range(6)] * 30, num_workers=workers, multiprocessing_context=method
    )
    assert list(loader) == expected * 30
    assert list(dataset) == expected
    assert list(indexes.iterdir()) == []  # a worker that scanned would have saved


def test_more_shards_than_the_open_file_limit(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    limit = 2 * psutil.Process().num_fds() + 40
    paths = [numbered(tmp_path / f"{n}.tar", [n]) for n in range(limit + 20)]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limits[1]))
    try:
        datasets = [TarDataset(paths) for _ in range(6)]  # the limit is shared
        found = [labels(dataset) for dataset in datasets * 2]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert found == [list(range(len(paths)))] * 12


@pytest.mark.parametrize("pread", [files.pread, files._seek_and_read], ids=["pread", "windows"])
def test_threads_while_shards_are_being_closed(paths, monkeypatch, pread):
    monkeypatch.setattr(shard, "open_file_budget", lambda: 2)
    monkeypatch.setattr(shard, "pread", pread)
    dataset = TarDataset(paths)
    order = random.Random(0).choices(range(6), k=3000)
    with ThreadPoolExecutor(4) as pool:
        assert labels(pool.map(dataset.__getitem__, order)) == order


def test_descriptors_go_with_close_and_with_the_dataset(paths):
    def still_open():
        return {file.path for file in psutil.Process().open_files()} & set(map(str, paths))

    dataset = TarDataset(paths)
    assert labels(dataset) and len(still_open()) == 3
    dataset.close()
    assert not still_open()
    assert labels(dataset) == list(range(6))
    del dataset
    assert not still_open()


def test_short_reads_are_completed_or_refused(tar, monkeypatch):
    dataset = TarDataset(pack(tar, {"a.bin": bytes(range(250))}))
    real = files.pread
    for module in (files, shard):
        monkeypatch.setattr(module, "pread", lambda fd, size, at: real(fd, min(size, 100), at))
    assert dataset[0][".bin"] == bytes(range(250))
    monkeypatch.setattr(files, "pread", lambda *_: b"")
    with pytest.raises(OSError, match="too few bytes"):
        dataset[0]


@pytest.mark.skipif(os.name == "nt", reason="the file would really take 9 GiB")
def test_offsets_past_eight_gibibytes(tmp_path):
    filler = tarfile.TarInfo("filler")
    filler.size = 9 * 2**30
    with open(tmp_path / "big.tar", "wb") as file:
        file.write(filler.tobuf())
        file.seek(filler.size, os.SEEK_CUR)
        file.write(numbered(tmp_path / "end.tar", [7]).read_bytes())
    for _ in ("scanned", "from the saved index"):
        assert labels(TarDataset(tmp_path / "big.tar")) == [7]
    (tmp_path / "big.tar").unlink()
