"""The lessons that findings and advice point to."""

DATASETS = "01_dataset_and_dataloader"
SAMPLERS = "02_samplers"
COLLATION = "03_collate_fn"
WORKERS = "04_workers_and_seeds"
PINNING = "05_pin_memory"
STRIDES = "06_views_and_strides"
GIL = "09_gil_and_workers"
SHARDS = "10_tar_shards"
RANKS = "12_several_ranks"
RESUMING = "13_stop_and_resume"
SCRIPT = "15_your_training_script"


def pointer(lesson: str) -> str:
    """
    >>> pointer(WORKERS)
    'Lesson 04 explains this: 04_workers_and_seeds.ipynb'
    """
    return f"Lesson {lesson[:2]} explains this: {lesson}.ipynb"
