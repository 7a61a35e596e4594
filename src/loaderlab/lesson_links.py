"""Which lesson explains each finding of ``diagnose``, and each kind of advice of ``trace``."""

_DATASETS, _SAMPLERS = "01_dataset_and_dataloader", "02_samplers"
_COLLATE, _WORKERS = "03_collate_fn", "04_workers_and_seeds"
_CAPSTONE = "11_capstone"
FINDINGS = {
    "worker-died": _WORKERS,
    "sample-fails": _DATASETS,
    "collate-fails": _COLLATE,
    "batch-not-sendable": _WORKERS,
    "not-picklable": _WORKERS,
    "shared-file-offset": "10_tar_shards",
    "samples-aliased": _COLLATE,
    "dataset-mutated": _COLLATE,
    "stream-duplicated": _WORKERS,
    "ranks-overlap": _SAMPLERS,
    "ranks-uneven": _SAMPLERS,
    "samples-dropped": _SAMPLERS,
    "resume-differs": _SAMPLERS,
    "splits-overlap": _CAPSTONE,
    "classes-differ": _DATASETS,
    "not-finite": _COLLATE,
    "sampler-weights": _SAMPLERS,
    "rng-shared-by-workers": _WORKERS,
    "rng-repeats-each-epoch": _WORKERS,
    "order-repeats-each-epoch": _SAMPLERS,
    "ranks-padded": _SAMPLERS,
    "rng-shared-by-ranks": _WORKERS,
    "validation-random": _CAPSTONE,
    "poorly-shuffled": _SAMPLERS,
    "listing-order": _DATASETS,
    "padding-in-labels": _COLLATE,
    "worker-idle": _WORKERS,
    "lists-transposed": _COLLATE,
    "dataset-update-ignored": _WORKERS,
    "worker-state-lost": _WORKERS,
    "worker-memory-grows": "09_gil_and_workers",
    "oversized-storage": "06_views_and_strides",
    "batch-not-pinnable": "05_pin_memory",
    "float64-batch": _COLLATE,
    "value-range": _DATASETS,
    "mostly-padding": _COLLATE,
    "threads-oversubscribed": "09_gil_and_workers",
    "straggler": _WORKERS,
    "per-item-fetch": _COLLATE,
}
LESSONS = FINDINGS | {
    "workers": _WORKERS,
    "large-batches": "09_gil_and_workers",
}


def pointer(topic: str) -> str:
    """
    >>> pointer("workers")
    'Lesson 04 explains this: 04_workers_and_seeds.ipynb'
    """
    return f"Lesson {LESSONS[topic][:2]} explains this: {LESSONS[topic]}.ipynb"
