"""Keep a probe from changing any file outside its scratch folder.

A copy's writes are real while it runs as the user's loop would. With made-up listings, seeds or
settings, it could fill a cache on disk with values that no real run would write.
"""

import ctypes
import functools
import os
import struct
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FunctionType
from typing import Any

import torch

from loaderlab.inspecting import makers
from loaderlab.inspecting.reach import is_library
from loaderlab.objects import Named, class_attribute, is_a

# For each of Python's audit events, the arguments that name a file which it changes.
_CHANGED = {"os.rename": (0, 1), "os.link": (1,), "os.symlink": (1,)}
_CHANGED |= dict.fromkeys(("open", "os.remove", "os.truncate", "shutil.rmtree"), (0,))
_SYSTEM = "/proc/", "/dev/shm/pym-"  # the second is for a new ``multiprocessing.Value``
# From Linux's landlock.h and prctl.h. The mask is the rights to write, remove and make files.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _PATH_BENEATH, _NO_NEW_PRIVS = 444, 445, 446, 1, 38
_WRITES = 0x1FF2


_on_refusal: Callable[[str], None] | None = None


def forbid(on_refusal: Callable[[str], None] = lambda _: None) -> None:
    """Refuse Python's writes and ``torch.save``, and tell ``on_refusal`` why."""
    global _on_refusal
    _on_refusal = _on_refusal or on_refusal
    _install()


def allow() -> None:
    """For a process that runs one probe after another."""
    global _on_refusal
    _on_refusal = None


def disarm(held: Iterable[Named]) -> None:
    """An unpickled copy's ``__del__`` may remove a folder that the original still needs."""
    for kind in {type(thing) for _, thing in held}:
        finaliser = class_attribute(kind, "__del__")
        if is_a(finaliser, FunctionType) and not is_library(finaliser.__module__):
            setattr(kind, "__del__", lambda _: None)  # noqa: B010


def _check(name: Any) -> None:
    if _on_refusal and isinstance(name, str | bytes | os.PathLike):
        path = Path(os.path.abspath(os.fsdecode(name)))
        ours = path.is_relative_to(tempfile.gettempdir()) or str(path).startswith(_SYSTEM)
        if not (ours or path.is_char_device() or "__pycache__" in path.parts):
            _on_refusal(why := f"a copy may not change {path}")
            raise PermissionError(why)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
    in_a_tree = event == "os.remove" and arguments[1] != -1  # that rmtree was allowed
    for position in () if reads or in_a_tree else _CHANGED.get(event, ()):
        _check(arguments[position])


@functools.cache
def _install() -> None:
    save = torch.save

    def checked_save(obj: Any, f: Any, *arguments: Any, **options: Any) -> None:
        _check(f)
        save(obj, f, *arguments, **options)

    sys.addaudithook(_hear)
    makers.swap({id(save): checked_save}, torch)


def forbid_compiled_code() -> None:
    """From Linux 5.13, the kernel can refuse all writes. That is for good, and nobody hears."""
    libc, rights = ctypes.CDLL(None), struct.pack("=Q", _WRITES)
    if sys.platform != "linux" or (rules := libc.syscall(_CREATE_RULESET, rights, 8, 0)) < 0:
        return
    allowed = tempfile.gettempdir(), "/dev", "/proc"  # workers send their batches through /dev/shm
    for folder in (os.open(name, os.O_PATH) for name in allowed):
        libc.syscall(_ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", _WRITES, folder), 0)
        os.close(folder)
    libc.prctl(_NO_NEW_PRIVS, 1, 0, 0, 0)
    libc.syscall(_RESTRICT_SELF, rules, 0)
    os.close(rules)
