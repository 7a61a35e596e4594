"""The iterator that the training loop holds: it times ``next()`` and the gaps in between."""

import inspect
import sys
from collections.abc import Iterator
from dis import opmap
from time import perf_counter
from types import FrameType
from typing import Any

from torch.utils.data import DataLoader

from loaderlab.objects import attributes
from loaderlab.observing import Observer
from loaderlab.observing.places import nearest_own_line
from loaderlab.observing.wrappers import loaders_in
from loaderlab.tracing.log import Log
from loaderlab.tracing.recorder import Recorder


class Epoch(Iterator[Any]):
    """One pass over ``loader``.

    Not a generator: ``iter()`` must draw the base seed and start the workers at once, as torch's
    does. And only the loop holds on to it, so leaving the loop stops the workers.
    """

    _recorder: Recorder | None = None
    _observer: Observer | None = None
    _batches: Any = None

    def __init__(self, loader: Any, log: Log, needs_iter: bool = True) -> None:
        caller = sys._getframe(1).f_back
        self._in_a_for_statement = _is_starting_a_for_statement(caller)
        wrapped = type(loader) is not DataLoader
        self._datasets = [attributes(one).get("dataset") for one in loaders_in(loader) if wrapped]
        log.totals.loop_line = nearest_own_line(caller) or log.totals.loop_line
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        self._shell, self._cell = shell, getattr(shell, "execution_count", None)
        self._recorder = recorder = Recorder(log, wrapped)
        try:
            self._batches = self._observe(recorder).call(iter, loader) if needs_iter else loader
        except BaseException:
            self._stop_observing(recorder)
            raise
        recorder.opened(perf_counter())

    def __next__(self) -> Any:
        recorder: Any = self._recorder
        asked, after_a_pause = perf_counter(), False
        if self._shell is not None:  # between two cells of a notebook, nothing trains
            cell, self._cell = self._cell, self._shell.execution_count
            after_a_pause = cell != self._cell
        if recorder.wrapped:
            recorder.asked(asked, after_a_pause)
        observer = self._observer or self._observe(recorder)
        observer.interval = recorder.interval
        if recorder.gpu:
            recorder.gpu.begin()
        try:
            batch = observer.call(next, self._batches)
        except BaseException as error:
            recorder.asked(asked, after_a_pause)
            self._stop_observing(recorder)  # a traceback may keep this iterator for long
            if isinstance(error, StopIteration):
                recorder.ended()
            raise
        recorder.turn(asked, after_a_pause, batch)
        return batch

    def __bool__(self) -> bool:
        return bool(self._batches)

    def __len__(self) -> int:
        return len(self._batches)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batches, name)  # such as ``state_dict``

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        if self._recorder is not None and not is_finalizing():
            self._recorder.asked(perf_counter(), after_a_pause=not self._in_a_for_statement)
            self._stop_observing(self._recorder)
            self._recorder.flush()

    def _observe(self, recorder: Recorder) -> Observer:
        self._observer = Observer(recorder.note, self._datasets)
        self._observer.interval = recorder.interval
        recorder.log.totals.missing |= self._observer.missing
        return self._observer

    def _stop_observing(self, recorder: Recorder) -> None:
        if self._observer is not None:
            recorder.log.totals.missing |= self._observer.missing
            self._observer.close()
            self._observer = None


def _is_starting_a_for_statement(frame: FrameType | None) -> bool:
    """Such a loop drops its iterator as soon as it ends. Other code may keep one for hours."""
    if frame is None or frame.f_code.co_flags & inspect.CO_GENERATOR:
        return False
    following = frame.f_code.co_code[frame.f_lasti :: 2][:4]  # opcodes, without their arguments
    return following[0] == opmap["GET_ITER"] and opmap["FOR_ITER"] in following
