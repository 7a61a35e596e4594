"""A handle that knows who opened it, and a second process for a checker to try it in."""

import multiprocessing
import os
import warnings
from collections.abc import Callable
from typing import Any, NoReturn
from unittest import mock

from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet


class Handle:
    """Like an open file, it cannot be pickled."""

    def __init__(self, name: str) -> None:
        self.name, self.pid = name, os.getpid()

    def is_from_this_process(self) -> bool:
        return self.pid == os.getpid()

    def close(self) -> None:
        """An answer may close a handle that it inherited."""

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle an open handle")


class Opener:
    def __init__(self, name: str) -> None:
        self.name, self.calls = name, 0

    def __call__(self) -> Handle:
        self.calls += 1
        return Handle(self.name)


def in_another_process(trial: Callable[[], object]) -> None:
    """Run ``trial`` in a forked worker, and raise its feedback here.

    Windows cannot fork. There the trial runs in this process, with ``os.getpid`` changed.
    """
    if "fork" not in multiprocessing.get_all_start_methods():
        with mock.patch("os.getpid", return_value=os.getpid() + 1):
            trial()
        return

    def feedback(_: object) -> str:
        try:
            trial()
        except NotYet as not_yet:
            return str(not_yet)
        return ""

    one: Any = [0]
    with warnings.catch_warnings(action="ignore"):  # from Python 3.12, about forking with threads
        [message] = DataLoader(
            one, collate_fn=feedback, num_workers=1, multiprocessing_context="fork"
        )
    if message:
        raise NotYet(message)
