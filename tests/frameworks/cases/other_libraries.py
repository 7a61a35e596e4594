"""Loaders of MONAI, timm and PyTorch Geometric. All are healthy."""

import random

import monai.data
import numpy as np
import timm.data.loader
import torch
import torch_geometric
from _parts import Noisy
from torch.utils.data import DataLoader

OPTIONS = {"batch_size": 8, "shuffle": True, "num_workers": 2}


def monai_loader():
    return monai.data.DataLoader(Noisy(), **OPTIONS)


def monai_in_a_thread():
    return monai.data.ThreadDataLoader(Noisy(), **OPTIONS)


def _seed_alike(_):
    torch.manual_seed(1), random.seed(1), np.random.seed(1)


def monai_thread_workers():
    """Its workers are threads, and each seeds this process's generators. They race to be last."""
    steady = {"generator": torch.Generator().manual_seed(0), "worker_init_fn": _seed_alike}
    return monai.data.ThreadDataLoader(
        list(range(64)), use_thread_workers=True, **OPTIONS, **steady
    )


def timm_many_epochs():
    return timm.data.loader.MultiEpochsDataLoader(Noisy(), **OPTIONS)


def timm_prefetcher():
    images = [(torch.full((3, 8, 8), i, dtype=torch.uint8), i) for i in range(64)]
    inner = DataLoader(images, **OPTIONS)
    return timm.data.loader.PrefetchLoader(inner, device=torch.device("cpu"))


def graphs():
    edges = torch.tensor([[0, 1], [1, 2]])
    data = [torch_geometric.data.Data(torch.full((3, 2), i + 0.5), edges) for i in range(64)]
    return torch_geometric.loader.DataLoader(data, **OPTIONS)
