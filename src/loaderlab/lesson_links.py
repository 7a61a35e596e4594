"""Which lesson explains each finding of ``diagnose``, and each kind of advice of ``trace``."""

_DATASETS, _SAMPLERS = "01_dataset_and_dataloader", "02_samplers"
_COLLATE, _WORKERS = "03_collate_fn", "04_workers_and_seeds"
_RANKS, _SCRIPT = "12_several_ranks", "15_your_training_script"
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
    "ranks-overlap": _RANKS,
    "ranks-uneven": _RANKS,
    "samples-dropped": _SAMPLERS,
    "resume-differs": "13_stop_and_resume",
    "splits-overlap": _SCRIPT,
    "classes-differ": _SCRIPT,
    "not-finite": _SCRIPT,
    "sampler-weights": _SAMPLERS,
    "rng-shared-by-workers": _WORKERS,
    "rng-repeats-each-epoch": _WORKERS,
    "order-repeats-each-epoch": _SAMPLERS,
    "ranks-padded": _RANKS,
    "rng-shared-by-ranks": _RANKS,
    "validation-random": _SCRIPT,
    "poorly-shuffled": _SCRIPT,
    "listing-order": _SCRIPT,
    "padding-in-labels": _SCRIPT,
    "worker-idle": _WORKERS,
    "lists-transposed": _COLLATE,
    "dataset-update-ignored": _WORKERS,
    "worker-state-lost": _WORKERS,
    "worker-memory-grows": "09_gil_and_workers",
    "oversized-storage": "06_views_and_strides",
    "batch-not-pinnable": "05_pin_memory",
    "float64-batch": _COLLATE,
    "value-range": _SCRIPT,
    "mostly-padding": _COLLATE,
    "threads-oversubscribed": _SCRIPT,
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
