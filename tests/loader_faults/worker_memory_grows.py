"""Symptom: each forked worker's private memory climbs during a read-only epoch.

Cause: reading a Python object updates its reference count, which copies the
page holding it. One array of bytes has no per-item counts.
Wrong: about 23 MB of growth per worker. Right: under 1 MB.
"""

import numpy as np
from torch.utils.data import DataLoader, Dataset

FORKED = {"num_workers": 2, "multiprocessing_context": "fork"}  # not the default from Python 3.14


class Documents(Dataset):
    def __init__(self, pack):
        self.lines = pack([b"%0200d" % i for i in range(100_000)])

    def __len__(self):
        return 400

    def __getitem__(self, i):
        return i, sum(len(line) for line in self.lines[i::400])


def broken():
    return DataLoader(Documents(list), batch_size=20, **FORKED)


def fixed():
    return DataLoader(Documents(np.array), batch_size=20, **FORKED)
