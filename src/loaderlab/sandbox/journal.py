"""How records leave a probe: every process appends them to one file.

Unlike a queue, a file needs no lock that a killed process could keep, and whatever was written
before a crash is still there afterwards.
"""

import os
import pickle
from pathlib import Path
from typing import Any


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
        self.descriptor = os.open(path, flags, 0o600)

    def write(self, record: Any) -> None:
        data = pickle.dumps(record)
        os.write(self.descriptor, len(data).to_bytes(4) + data)  # one write: none can interleave

    def holds(self, kind: type) -> bool:
        """Whether any process has written such a record."""
        return any(isinstance(record, kind) for record in Follower(self.path).news())


class Follower:
    """Reads a journal while it grows."""

    def __init__(self, path: Path) -> None:
        path.touch()
        self._path, self._position = path, 0

    def news(self) -> list[Any]:
        with self._path.open("rb") as file:
            file.seek(self._position)
            data = file.read()
        records, start = [], 0
        while (end := start + 4 + int.from_bytes(data[start : start + 4])) <= len(data):
            records.append(pickle.loads(data[start + 4 : end]))
            start = end
        self._position += start
        return records
