"""Real open files whose names say which process opened them, and a dataset that uses one."""

import io
import os
from pathlib import Path
from typing import IO, Any

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import wrong_form


def open_new_file(folder: Path) -> IO[bytes]:
    """Each call leaves a file in ``folder``, so that each process's calls can be counted."""
    return open(folder / f"{os.getpid()}-{opened_here(folder)}", "w+b")


def opened_here(folder: Path) -> int:
    return len(list(folder.glob(f"{os.getpid()}-*")))


def own_handle(holder: Any, folder: Path, where: str) -> Any:
    """The holder's handle, if this process opened it in ``folder``, and did so at most once."""
    call, before = f"{where}, `get()`", opened_here(folder)
    with trying(call):
        first, again = holder.get(), holder.get()
    if first is None:
        raise NotYet(
            f"{call} gave `None`. Does `get` return the handle? And if you leave the handle out "
            "of a pickle, leave out its process id too."
        )
    if not isinstance(first, io.BufferedRandom):
        raise wrong_form(first, call, "what `opener()` returns")
    if Path(first.name).parent != folder:
        raise NotYet("Two `PerProcess` objects gave the same handle. Keep it on `self`.")
    if not Path(first.name).name.startswith(f"{os.getpid()}-"):
        raise NotYet(f"{call} gave the main process's handle. Which process opened it?")
    if again is not first:
        raise NotYet(f"{call} did not give the same handle twice. Open only one in each process.")
    if opened_here(folder) > before + 1:
        raise NotYet(f"{call} calls `opener` each time, although it keeps only the first handle.")
    if first.closed:
        raise NotYet(f"{call} gave a handle that is closed.")
    return first


class UsesItsHandle:
    """One sample: the feedback on the holder in the process that reads it, or an empty string."""

    def __init__(self, holder: Any, folder: Path, where: str) -> None:
        self.holder, self.folder, self.where = holder, folder, where

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: int) -> str:
        try:
            own_handle(self.holder, self.folder, self.where)
        except NotYet as feedback:
            return str(feedback)
        return ""
