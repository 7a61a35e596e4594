"""Keep a copy from writing through the caller's SQLite connections.

SQLite keeps a database in several files, and makes some of them by name. If writes to one file
were diverted, the others would damage the real database. So the copy reads the real files, as a
forked worker would, and each write through an inherited connection is refused.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from loaderlab.objects import is_a

_HEADER = b"SQLite format 3\0"
_COMPANIONS = ("-journal", "-wal", "-shm")


def is_part_of_one(name: str) -> bool:
    for ending in _COMPANIONS:
        if name.endswith(ending) and os.path.exists(name.removesuffix(ending)):
            return True
    with suppress(OSError), open(name, "rb") as file:
        return file.read(len(_HEADER)) == _HEADER
    return False


def refuse_writes(handles: list[Any], on_refusal: Callable[[], None]) -> None:
    if (sqlite3 := sys.modules.get("sqlite3")) is None:
        return
    reads = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}
    reads |= {sqlite3.SQLITE_RECURSIVE}

    def judge(action: int, name: str | None, value: str | None, *_: Any) -> Any:
        if action in reads or (action == sqlite3.SQLITE_PRAGMA and value is None):
            return sqlite3.SQLITE_OK
        on_refusal()
        return sqlite3.SQLITE_DENY

    for thing in handles:
        if is_a(thing, sqlite3.Connection):
            with suppress(sqlite3.Error):  # it is closed, or only another thread may use it
                if any(file for _, _, file in thing.execute("pragma database_list")):
                    thing.set_authorizer(judge)
