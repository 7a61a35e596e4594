"""Real open files whose names say which process opened them."""

import io
import multiprocessing
import os
import warnings
from pathlib import Path
from typing import Any

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import wrong_form
from loaderlab.lessons.common.running import PATIENCE


class Handle(io.FileIO):
    def __len__(self) -> int:
        """An open but empty database is false too."""
        return 0


def open_new_file(folder: Path) -> Handle:
    """Each call leaves a file in ``folder``, so that each process's calls can be counted."""
    return Handle(folder / f"{os.getpid()}-{opened_here(folder)}", "w+")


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
    if not isinstance(first, Handle):
        raise wrong_form(first, call, "what `opener()` returns")
    if Path(first.name).parent != folder:
        raise NotYet("Two `PerProcess` objects gave the same handle. Keep it on `self`.")
    if not Path(first.name).name.startswith(f"{os.getpid()}-"):
        raise NotYet(f"{call} gave the main process's handle. Which process opened it?")
    if again is not first:
        raise NotYet(
            f"{call} did not give the same handle twice. Open only one in each process. Even an "
            "open handle can be false, as an empty database is."
        )
    if opened_here(folder) > before + 1:
        raise NotYet(f"{call} calls `opener` each time, although it keeps only the first handle.")
    if first.closed:
        raise NotYet(f"{call} gave a handle that is closed.")
    return first


def in_a_fork(holder: Any, folder: Path, where: str) -> str:
    """The feedback on the holder in a forked process, or an empty string."""

    def child() -> None:
        try:
            own_handle(holder, folder, where)
            sender.send("")
        except BaseException as error:
            sender.send(str(error) or repr(error))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    with warnings.catch_warnings(action="ignore"):  # from Python 3.12, about forking with threads
        process.start()
    try:
        return str(receiver.recv()) if receiver.poll(PATIENCE) else f"{where}, `get()` hangs."
    finally:
        process.kill()
        process.join()
