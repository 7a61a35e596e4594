"""Read each sample's class, to set it beside the weight that the sampler gives the sample."""

import random
from collections import defaultdict

from torch.utils.data import WeightedRandomSampler

from loaderlab.diagnosis.job import Job
from loaderlab.findings.weights import Classes
from loaderlab.inspecting.loaders import samplers
from loaderlab.inspecting.values import as_class, leaves
from loaderlab.objects import is_a
from loaderlab.sandbox import gate
from loaderlab.sandbox.journal import Journal

MAX_SAMPLES = 5_000


def read_classes(job: Job, journal: Journal) -> None:
    path, sampler = next((p, s) for p, s in samplers(job.loader) if is_a(s, WeightedRandomSampler))
    size = len(sampler.weights)
    keys, columns = [], defaultdict(list)
    for key in random.Random(0).sample(range(size), min(size, MAX_SAMPLES)):
        if job.time_left < 0:
            break
        try:
            with gate.reading():
                sample = job.loader.dataset[key]
        except Exception:  # the epochs report it
            continue
        found = {field: as_class(leaf) for field, leaf in leaves(sample)}
        if job.label is not None:
            found["label"] = job.class_of(sample, key, journal)
        keys.append(key)
        for field, value in found.items():
            if value is not None:
                columns[field].append(value)
    whole = {field: tuple(values) for field, values in columns.items() if len(values) == len(keys)}
    weights = tuple(float(sampler.weights[key]) for key in keys)
    journal.write(Classes(f"{path}.weights", tuple(keys), weights, whole))
