"""Estimate how long a loop would take with more workers."""

from loaderlab.tracing.log import Totals

HANDOVER_SECONDS = 0.001  # roughly what it costs to send a small batch from a worker
HANDOVER_RATE = 1e9  # bytes a second, for a large one: its shared memory is new each time
# Seconds in each epoch, under fork: to have workers at all, and for each. Other ways take longer.
QUEUES_START, WORKER_START = 0.02, 0.025
THREADED = 0.5  # of a step, for which the loop computes, and other threads too
ON_ONE_THREAD = 1.5  # times as long in a worker, for a fetch that may have used those threads


def usual_work(totals: Totals) -> float:
    """Seconds to fetch and collate one batch, without warm-up if that can be told."""
    if totals.steady_fetches:
        return totals.steady_work / totals.steady_fetches
    return (totals.fetch + totals.collate) / max(totals.fetches, 1)


def best_workers(totals: Totals, step: float, most: int, busy: float, cores: float) -> int:
    """The number of workers that saves the most time, once they have started. 0 if none saves."""
    work, sending = usual_work(totals) * totals.taken, seconds_to_send(totals)
    if not totals.workers and totals.other_cpu > THREADED * totals.whole:
        work *= ON_ONE_THREAD

    def seconds(workers: int) -> float:
        fewer = totals.threads / threads_beside(totals, step, workers * busy, cores)
        on_cores = (work * busy + sending + _cpu_of(totals, step) * fewer) / cores
        slowest = max(step * fewer, (work + sending) / workers, on_cores)
        return seconds_to_start(totals, workers) + slowest

    best = min(range(most, totals.workers, -1), key=seconds, default=0)
    return best if best and seconds(best) < step + totals.lost + totals.first_wait else 0


def _cpu_of(totals: Totals, step: float) -> float:
    """The CPU time of the steps, on the loop's thread. The others also spin while they are idle."""
    return min(max(0, totals.own_cpu - (0 if totals.workers else totals.computing)), step)


def threads_beside(totals: Totals, step: float, taken: float, cores: float) -> int:
    """For the step, once workers have ``taken`` cores. All would wait for one without a core."""
    computes = min(_cpu_of(totals, step), totals.other_cpu) > THREADED * step
    if not computes or totals.idle is not None:
        return totals.threads
    return min(totals.threads, max(1, round(cores - taken)))


def start_of(workers: int) -> float:
    """Seconds in each epoch."""
    return QUEUES_START + WORKER_START * workers if workers else 0


def seconds_to_start(totals: Totals, workers: int) -> float:
    """What so many workers would add."""
    return totals.epochs * (start_of(workers) - start_of(totals.workers))


def seconds_to_send(totals: Totals) -> float:
    """What the first worker would add."""
    each = HANDOVER_SECONDS + totals.payload.nbytes / HANDOVER_RATE
    return 0 if totals.workers else totals.taken * each
