"""See whether a worker moves the offset of a file that it inherited.

The race itself is never run: each worker has had its files reopened, so what it reads is right,
and the verdict does not depend on how the workers happen to interleave.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from loaderlab import lesson_links
from loaderlab.findings.finding import SPOILS, Code, Finding, rule
from loaderlab.inspecting.reach import walk
from loaderlab.recording.evidence import Evidence, Operation
from loaderlab.recording.listener import Listener
from loaderlab.sandbox.isolation import descriptor_of

SHARED_FILE_OFFSET = Code("shared-file-offset", lesson_links.SHARDS, SPOILS)


@dataclass(frozen=True)
class FileMoved:
    worker: int
    descriptor: int
    path: str
    file: str
    unlocked: bool = False  # it was seen to move while no lock was held


class InheritedFiles:
    def __init__(self, names: dict[int, str]) -> None:
        self.names = names
        # A duplicate shares the offset, and outlives a file that the worker closes and reopens.
        self.twins = {descriptor: os.dup(descriptor) for descriptor in list(names)[-256:]}
        self.settle()

    def settle(self) -> None:
        self.offsets = {d: os.lseek(twin, 0, os.SEEK_CUR) for d, twin in self.twins.items()}

    def newly_moved(self, heard: Listener, worker: int, roots: Any) -> Iterator[FileMoved]:
        """A read that ends where it began leaves no trace in the offset, so we also listen."""
        for descriptor, twin in list(self.twins.items()):
            moved = os.lseek(twin, 0, os.SEEK_CUR) != self.offsets[descriptor]
            if moved or (descriptor in heard.descriptors and _same_offset(descriptor, twin)):
                del self.twins[descriptor]
                held = (path for path, thing in walk(roots) if descriptor_of(thing) == descriptor)
                names = next(held, ""), self.names[descriptor]
                yield FileMoved(worker, descriptor, *names, descriptor in heard.unlocked)
        heard.descriptors.clear()


def _same_offset(descriptor: int, twin: int) -> bool:
    offset = os.lseek(twin, 0, os.SEEK_CUR)
    try:
        return os.lseek(twin, 2**30 + 7, os.SEEK_SET) == os.lseek(descriptor, 0, os.SEEK_CUR)
    except OSError:
        return False
    finally:
        os.lseek(twin, offset, os.SEEK_SET)


def shared_files(evidence: Evidence) -> list[FileMoved]:
    movers, locks = defaultdict(set), Operation("lock") in evidence.all(Operation)
    for moved in evidence.all(FileMoved):
        if moved.unlocked or not locks:  # else the workers take turns
            movers[moved.descriptor].add(moved.worker)
    return [moved for moved in evidence.all(FileMoved) if len(movers[moved.descriptor]) > 1]


@rule
def shared_file_offset(evidence: Evidence) -> Iterator[Finding]:
    for moved in sorted(shared_files(evidence), key=lambda moved: moved.descriptor):
        yield SHARED_FILE_OFFSET(
            "fault",
            moved.path or moved.file,
            f"`{moved.file.rsplit('/', 1)[-1]}` was opened before the workers were forked, so they "
            "share one position in it, and more than one of them moves it. A worker can get the "
            "bytes that another one asked for.",
            "# Open the file in the process that reads it:\n"
            "if self.pid != os.getpid():  # None in __init__\n"
            "    self.file, self.pid = open(self.path, 'rb'), os.getpid()",
        )
