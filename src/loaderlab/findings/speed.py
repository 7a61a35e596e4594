"""What makes an epoch slower than it need be."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from statistics import median

import numpy as np
import psutil
import torch

from loaderlab import lesson_links
from loaderlab.draw import duration
from loaderlab.findings.finding import SLOWS, Code, Finding, place, rule
from loaderlab.recording.evidence import Evidence, Read
from loaderlab.resources import cores

THREADS_OVERSUBSCRIBED = Code("threads-oversubscribed", lesson_links.SCRIPT, SLOWS)
STRAGGLER = Code("straggler", lesson_links.WORKERS, SLOWS)
PER_ITEM_FETCH = Code("per-item-fetch", lesson_links.COLLATION, SLOWS)

_SLOW = 0.05  # seconds: anything quicker is lost in the noise of a busy machine
SLOWER = 10  # times. Photos of mixed sizes differ less.
IN_USE = 0.05  # of the worker's own CPU time, on other threads
MIN_BATCHES, FEW = 4, 1 / 4  # where more samples are slow, there is no usual one
MIN_BATCH, MIN_ROWS = 32, 1000  # below these, fetching row by row costs too little to mention


@dataclass(frozen=True)
class Rows:
    """Samples are views of rows of this array, and are fetched one by one."""

    path: str
    batch_size: int


@dataclass(frozen=True)
class Pool:
    """A worker computes on a pool of several threads."""

    library: str
    threads: int
    cores: float


def thread_pools(all_threads: float, this_thread: float) -> Iterator[Pool]:
    """In a worker, given its CPU times at the start. A pool that is never used does no harm."""
    if torch.get_num_threads() > 1:  # torch had set it to 1, so someone wants these threads
        yield Pool("torch.set_num_threads", torch.get_num_threads(), cores())
    own = time.thread_time() - this_thread
    others = time.process_time() - all_threads - own
    if psutil.Process().num_threads() > threading.active_count() and others > own * IN_USE:
        import threadpoolctl  # only now, since few loaders get here

        for pool in threadpoolctl.threadpool_info():
            # The busy threads may be a tokenizer's. OpenMP gives no safe way to rule that out.
            own_threads = pool.get("threading_layer") == "pthreads"
            if pool["user_api"] == "blas" and not (own_threads and _blas_was_unused()):
                yield Pool(pool["internal_api"], pool["num_threads"], cores())


@cache
def _blas_was_unused() -> bool:
    """After a fork, OpenBLAS starts its threads at the first large product. Is ours the first?"""
    before, square = psutil.Process().num_threads(), np.ones((256, 256))
    square @ square
    return bool(psutil.Process().num_threads() > before)


@rule
def oversubscribed(evidence: Evidence) -> Iterator[Finding]:
    workers = evidence.settings.workers * evidence.settings.ranks
    for pool in sorted(evidence.all(Pool), key=lambda pool: -pool.threads)[:1]:
        if pool.threads > 1 and workers * pool.threads > pool.cores:
            yield THREADS_OVERSUBSCRIBED(
                "note",
                pool.library,
                f"Each of {workers} workers computes on {pool.threads} threads, and there are "
                f"{pool.cores:g} cores. torch limits only its own threads in a worker.",
                "def one_thread(worker_id):  # pass worker_init_fn=one_thread\n"
                "    import threadpoolctl\n"
                "    threadpoolctl.threadpool_limits(1)  # and do not raise torch.set_num_threads",
            )


@rule
def straggler(evidence: Evidence) -> Iterator[Finding]:
    """A sample must be slow every time that it is read, which noise cannot manage."""
    settings, reads = evidence.settings, [read for read in evidence.all(Read) if read.seconds]
    if settings.workers < 2 or not settings.in_order or len(reads) < MIN_BATCHES:
        return
    times, openers = defaultdict(list), []
    for read in reads:
        for key, seconds in zip(read.keys, read.seconds, strict=True):
            times[key, read.worker if settings.stream else 0].append(seconds)
        openers += [((read.keys[0], read.worker * settings.stream), read.seconds[0])] * read.first
    usual = median(min(each) for each in times.values())
    bar = max(_SLOW, SLOWER * usual, 2 * usual * median(len(read.keys) for read in reads))
    slow = {key: min(each) for key, each in times.items() if len(each) > 1 and min(each) > bar}
    # A stream's first sample includes opening it. Else every worker may have something to set up.
    if settings.stream or all(seconds > bar / 2 for _, seconds in openers):
        slow = {key: seconds for key, seconds in slow.items() if key not in dict(openers)}
    if settings.stream:  # if slow samples move about, two of them share a position by chance
        late = [key for key, each in times.items() for seconds in each if seconds > bar]
        moving = [key for key in late if key not in slow and key not in dict(openers)]
        slow = {} if len(moving) > sum(key in slow for key in late) else slow
    if slow and len(slow) <= len(times) * FEW:
        worst = max(slow, key=slow.__getitem__)
        yield STRAGGLER(
            "note",
            place(worst[:1], settings.stream),
            f"It takes {duration(slow[worst])}, and the usual sample {duration(usual)}. Batches "
            "are delivered in order, so finished ones wait behind it.",
            "DataLoader(dataset, in_order=False, ...)  # the order is then not repeatable",
        )


@rule
def per_item_fetch(evidence: Evidence) -> Iterator[Finding]:
    for rows in evidence.all(Rows)[:1]:
        if rows.batch_size >= MIN_BATCH and (evidence.size or 0) >= MIN_ROWS:
            yield PER_ITEM_FETCH(
                "note",
                rows.path,
                f"The rows are already in memory, yet a batch takes {rows.batch_size:,} calls of "
                "`__getitem__` and a stack. One indexing operation could do it.",
                "# If __getitem__ accepts a list of indices, as TensorDataset's does:\n"
                f"batches = BatchSampler(RandomSampler(dataset), {rows.batch_size}, False)\n"
                "loader = DataLoader(dataset, sampler=batches, batch_size=None)",
            )
