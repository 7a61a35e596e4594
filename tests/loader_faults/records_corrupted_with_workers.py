"""Symptom: with forked workers, samples silently hold another row's bytes.

Cause: a file opened in __init__ has one offset shared by all workers. The short
sleep stands for work between seek and read and makes the race dependable.
Wrong: many of the 32 values differ from their index; no error. Right: none.
"""

import atexit
import os
import shutil
import tempfile
import time

import torch
from torch.utils.data import DataLoader, Dataset

FORKED = {"num_workers": 2, "multiprocessing_context": "fork"}  # not the default from Python 3.14


def _write():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = os.path.join(folder, "records.bin")
    with open(path, "wb") as out:
        out.write(b"".join(bytes([i]) * 4 for i in range(64)))
    return path


def _read(file, i):
    file.seek(4 * i)
    time.sleep(0.015)
    return torch.tensor(list(file.read(4))), i


class OpenOnce(Dataset):
    def __init__(self, path):
        self.file = open(path, "rb", buffering=0)

    def __len__(self):
        return 32

    def __getitem__(self, i):
        return _read(self.file, i)


class OpenPerRead(Dataset):
    def __init__(self, path):
        self.path = path

    def __len__(self):
        return 32

    def __getitem__(self, i):
        with open(self.path, "rb", buffering=0) as file:
            return _read(file, i)


def broken():
    return DataLoader(OpenOnce(_write()), batch_size=4, **FORKED)


def fixed():
    return DataLoader(OpenPerRead(_write()), batch_size=4, **FORKED)
