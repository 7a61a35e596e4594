"""Settings for every test run, the doctests and nbval included."""

import gc
import multiprocessing
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["lesson_plugin"]
collect_ignore_glob = ["tests/*.ipynb"]  # a learner's stored notebooks are data
collect_ignore = ["tests/support/other_systems"]  # to import it takes fork from this process

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--start-method",
        choices=multiprocessing.get_all_start_methods(),
        help="make this the default start method in the lessons' kernels",
    )


def pytest_collection_modifyitems(items):
    """Skip the examples of a memory instrument where this machine cannot give the measurement."""
    from loaderlab import memory

    trials = {
        "address_map": memory.address_map,
        "arena_map": lambda: memory.arena_map([bytes(9)]),
        "list_capacity": lambda: memory.list_capacity([]),
        "list_growth": lambda: memory.list_growth([]),
        "object_bytes": lambda: memory.object_bytes(1.5),
        "pool_blocks": lambda: memory.pool_blocks(bytes(9)),
        "size_classes": memory.size_classes,
    }
    for item in items:
        trial = isinstance(item, pytest.DoctestItem) and trials.get(item.name.rpartition(".")[2])
        if trial and (reason := trial().unavailable):
            item.add_marker(pytest.mark.skip(reason=reason))


def pytest_configure(config):
    """Give the run its own cache, temporary folder and IPython profile."""
    scratch = tempfile.TemporaryDirectory(prefix="ll-")  # short: sockets live under it
    config.add_cleanup(scratch.cleanup)
    startup = Path(scratch.name, "ipython", "profile_default", "startup")
    startup.mkdir(parents=True)
    if method := config.getoption("--start-method"):
        script = f"__import__('multiprocessing').set_start_method({method!r})"
        (startup / "start_method.py").write_text(script, encoding="utf-8")
    environment = pytest.MonkeyPatch()
    config.add_cleanup(environment.undo)
    environment.setenv("TMPDIR", scratch.name)  # nbval kills its kernels before they clean up
    environment.setenv("IPYTHONDIR", str(startup.parents[1]))
    environment.setenv("LOADERLAB_CACHE", str(Path(scratch.name, "cache")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown():
    """Stop the workers that a test has left, such as those that a traceback holds in a cycle.

    The collector would close their pipes first, at any later moment. Their queues' threads then
    close the same numbers again, and these may be another test's files by then.
    """
    result = yield
    if any(thread.name == "QueueFeederThread" for thread in threading.enumerate()):
        from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter

        for thing in gc.get_objects():
            if issubclass(type(thing), _MultiProcessingDataLoaderIter):
                with suppress(AttributeError, RuntimeError):  # it never started, or a worker died
                    thing._shutdown_workers()
    return result
