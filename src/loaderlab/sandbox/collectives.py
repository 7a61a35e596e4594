"""Keep a fork from talking to the ranks of the job that it was forked from.

It has their sockets, and none of the threads that serve them. A collective would hang, and a
``send`` would put bytes into the real job.
"""

import re
import traceback
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch.distributed as dist

from loaderlab.sandbox.journal import Journal
from loaderlab.sandbox.records import Declined

_COLLECTIVE = re.compile(
    "_?(all_?(reduce|gather|to_?all)|broadcast|(monitored_)?barrier"
    "|reduce|scatter|gather|send|recv)"
)
_IN_A_JOB = (
    "The loader needs the other ranks, and a copy must not talk to them. Outside the job, pass a "
    "function that makes the loader, with `ranks=2`. Or run the job under `loaderlab watch`."
)
rehearsing = False  # the ranks are our own, and another probe lets them really talk


def is_live() -> bool:
    return dist.is_available() and dist.is_initialized()


def cut_off(journal: Journal) -> None:
    if is_live():
        for name in filter(_COLLECTIVE.match, dir(dist.ProcessGroup)):
            setattr(dist.ProcessGroup, name, partial(_stand_in, name, journal))


def _stand_in(name: str, journal: Journal, *_: Any, **__: Any) -> Any:
    """A barrier gives nothing, and neither does a broadcast to the rank that sends it."""
    objects = any("object" in frame.name for frame in traceback.extract_stack(limit=6))
    harmless = "barrier" in name or (name == "broadcast" and not (objects and dist.get_rank()))
    if rehearsing and harmless:
        return SimpleNamespace(wait=lambda *_: True)
    why = "It needs the other ranks, so it was only run as a whole." if rehearsing else _IN_A_JOB
    journal.write(Declined(why, collective=True))
    raise RuntimeError(why)
