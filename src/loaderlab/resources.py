"""The CPUs and the memory that this process may really use. A container often limits them."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
SHARED_MEMORY = Path("/dev/shm")
# Windows' CPU clocks move in steps of this many seconds, although they report a finer resolution.
CPU_TICK = 1 / 64 if sys.platform == "win32" else 0.0


def cores() -> float:
    """The cores that it may run on, or its quota of CPU time if that is less."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([allowed or 1, *(quota / period for quota, period in quotas if quota > 0)])


def free_memory() -> int:
    """Bytes that can still be used. Cached files count as free, since they give way."""
    free = [psutil.virtual_memory().available]
    for controller, files, cached in (
        ("", ("memory.max", "memory.current"), "inactive_file"),
        ("memory", ("memory.limit_in_bytes", "memory.usage_in_bytes"), "total_inactive_file"),
    ):
        for folder in _folders(controller):
            with suppress(OSError, ValueError):  # no such file, or the limit is "max"
                limit, used = (int(_words(folder / name)[0]) for name in files)
                statistics = _words(folder / "memory.stat")
                free.append(limit - used + int(statistics[statistics.index(cached) + 1]))
    return max(0, int(min(free)))


def free_shared_memory() -> int | None:
    """None where shared memory has no limit of its own."""
    return shutil.disk_usage(SHARED_MEMORY).free if SHARED_MEMORY.is_dir() else None


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    for folder in _folders(controller):
        with suppress(OSError, ValueError):
            yield [int(word) for name in files for word in _words(folder / name)]


def _folders(controller: str) -> Iterator[Path]:
    """Our control group and those above it. In version 2 the controller has no name."""
    for line in _words(MEMBERSHIP) if MEMBERSHIP.exists() else ():
        _, controllers, group = [*line.split(":", 2), "", ""][:3]
        if group and controller in controllers.split(","):
            for level in (Path(group), *Path(group).parents):
                yield CGROUPS / controller / level.relative_to("/")


def _words(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8", errors="replace").split()
