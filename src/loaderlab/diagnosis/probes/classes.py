"""Read each sample's class, to set it beside the weight that the sampler gives the sample."""

import random
from collections import defaultdict
from typing import Any

import numpy as np
from torch.utils.data import WeightedRandomSampler

from loaderlab.diagnosis import gate
from loaderlab.diagnosis.evidence import Classes, Misuse
from loaderlab.diagnosis.journal import Journal
from loaderlab.diagnosis.objects import ARRAYS
from loaderlab.diagnosis.probes.job import Job
from loaderlab.diagnosis.probes.samplers import samplers
from loaderlab.diagnosis.values import Key, explain, leaves, plain
from loaderlab.objects import is_a

MOST_SAMPLES = 5_000


def read_classes(job: Job, journal: Journal) -> None:
    path, sampler = next((p, s) for p, s in samplers(job.loader) if is_a(s, WeightedRandomSampler))
    size = len(sampler.weights)
    keys, columns = [], defaultdict(list)
    for key in random.Random(0).sample(range(size), min(size, MOST_SAMPLES)):
        if job.time_left < 0:
            break
        try:
            with gate.reading():
                sample = job.loader.dataset[key]
        except Exception:  # the epochs report it
            continue
        found = {field: _as_class(leaf) for field, leaf in leaves(sample)}
        if job.label is not None:
            try:
                label = job.label(sample)
            except Exception as error:
                journal.write(Misuse(f"label(dataset[{key}]) raised {explain(error)}"))
                return
            found["label"] = plain(label) if _as_class(label) is None else _as_class(label)
        keys.append(key)
        for field, value in found.items():
            if value is not None:
                columns[field].append(value)
    whole = {field: tuple(values) for field, values in columns.items() if len(values) == len(keys)}
    weights = tuple(float(sampler.weights[key]) for key in keys)
    journal.write(Classes(f"{path}.weights", tuple(keys), weights, whole))


def _as_class(leaf: Any) -> Key | None:
    if is_a(leaf, (*ARRAYS, np.generic)) and np.prod(leaf.shape) == 1:
        leaf = leaf.item()
    if isinstance(leaf, str):
        return str(leaf)
    if isinstance(leaf, int) or (isinstance(leaf, float) and leaf.is_integer()):
        return int(leaf)
    return None
