"""What the notebook imports for lesson 09, The GIL and worker processes."""

from loaderlab.course.machine import free_threaded_python
from loaderlab.lessons.common.images import shapes
from loaderlab.lessons.gil.interpreters import run_script
from loaderlab.lessons.gil.pictures import draw_growth, explore_race, explore_threads
from loaderlab.memory.workers import WorkerMemory

__all__ = [
    "WorkerMemory",
    "draw_growth",
    "explore_race",
    "explore_threads",
    "free_threaded_python",
    "run_script",
    "shapes",
]
