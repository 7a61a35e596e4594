"""Checks for what stops an epoch, or garbles what it reads."""

import re
import signal
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from loaderlab import lesson_links
from loaderlab.findings.finding import STOPS, Code, Finding, Level, listed, place, rule
from loaderlab.findings.weights import Weights
from loaderlab.inspecting.pickling import Unpicklable
from loaderlab.inspecting.values import Key
from loaderlab.recording.evidence import Evidence, Raised, Read
from loaderlab.sandbox.records import Busy, Crashed, Died, Protected, Stalled
from loaderlab.sandbox.ties import USE_WATCH, refusal_behind

WORKER_DIED = Code("worker-died", lesson_links.WORKERS, STOPS)
SAMPLE_FAILS = Code("sample-fails", lesson_links.DATASETS, STOPS)
NOT_PICKLABLE = Code("not-picklable", lesson_links.WORKERS, STOPS)

_LONG_WAIT = 3.0
_CUDA_AFTER_FORK = re.compile("in forked subprocess|CUDA (error: |driver )initialization")

HANG = 20  # times as long as a usual read. Samples of one dataset differ less.
_OPEN_LATE = (
    "# Open it in each worker, on first use, and not in __init__:\n"
    "if self.pid != os.getpid():  # None in __init__\n"
    "    self.handle, self.pid = self.open(), os.getpid()"
)


def _where(doing: Busy, evidence: Evidence) -> str:
    if doing.stage == "start":
        return "worker_init_fn"
    where = place(doing.keys, evidence.settings.stream)
    return f"collate_fn, given {where}" if doing.stage == "collate" else where


def leave_out(keys: list[Key], evidence: Evidence) -> str:
    if evidence.settings.stream or not keys:
        return "# Catch the failure where it happens, log the record, and skip or repair it."
    if not all(isinstance(key, int) for key in keys):
        return f"# Repair this sample, or leave its key out of the sampler.\ndataset[{keys[0]}]"
    return (
        "# Repair the data, or leave it out:\n"
        f"bad = {{{', '.join(map(str, keys[:20]))}}}\n"
        "dataset = torch.utils.data.Subset(dataset, sorted(set(range(len(dataset))) - bad))"
    )


@rule
def worker_died(evidence: Evidence) -> Iterator[Finding]:
    for died in evidence.all(Died):
        how = f"exited with status {died.status}"
        with suppress(ValueError):
            how = f"was killed by {signal.Signals(-died.status).name}"
        who = "The worker" if evidence.settings.workers else "The whole process"
        keys = list(died.doing.keys) if died.doing.stage == "sample" else []
        yield WORKER_DIED(
            "fault",
            _where(died.doing, evidence),
            f"{who} {how} here, with no Python exception.",
            leave_out(keys, evidence),
        )


@rule
def sample_hangs(evidence: Evidence) -> Iterator[Finding]:
    """A long wait is a fault only beside quick ones: a first read may have a lot to set up."""
    for stalled in evidence.all(Stalled):
        doing = stalled.doing
        times = sorted(
            seconds
            for read in evidence.all(Read)
            for seconds in (read.seconds[: read.first] if doing.first else read.seconds)
        )
        level: Level = "fault"
        compared = "while other samples came back quickly"
        if (
            not times
            or times[len(times) // 2] * HANG * max(1, len(doing.keys)) > stalled.seconds
            or doing.stage == "start"
        ):
            level = "risk" if not times and stalled.seconds >= _LONG_WAIT else "note"
            compared = "which is a hang unless it is meant to be this slow"
        yield SAMPLE_FAILS(
            level,
            _where(doing, evidence),
            f"The call had not returned after {stalled.seconds:.0f} s, {compared}.",
            "# To see where it waits, put this at the top of the call:\n"
            "import faulthandler; faulthandler.dump_traceback_later(10)",
        )


def our_doing(error: str, evidence: Evidence, *, in_loop: bool = False) -> Crashed | None:
    """What went unchecked, if this error comes from reading a copy and not from the loader."""
    settings = evidence.settings
    # Forked workers would lose CUDA without us too, but the loop's own process would not.
    if _CUDA_AFTER_FORK.search(error) and (in_loop and settings.wrapped or not settings.forks):
        return Crashed("what uses the GPU", f"A forked copy cannot use CUDA. {USE_WATCH}")
    if "can only test a child process" in error:
        why = f"It keeps workers running from epoch to epoch, and those are yours. {USE_WATCH}"
        return Crashed("what its own `__iter__` does", why)
    if why := refusal_behind(error, evidence.all(Protected)):
        return Crashed("samples that use what you have open", why)
    return None


def grouped(evidence: Evidence, stage: str) -> list[tuple[Raised, list[Key]]]:
    """Failures of one sort together, so that the report does not depend on the shuffle."""
    groups = defaultdict(list)
    for raised in evidence.all(Raised):
        if raised.stage == stage and not our_doing(raised.error, evidence):
            sort = raised.field if raised.stage == "collate" else raised.error.split(":")[0]
            groups[sort, len(raised.keys) == 1].append(raised)
    named = any(single for _, single in groups)
    found = []
    for (_, single), group in sorted(groups.items()):
        if single or not named:
            group.sort(key=lambda raised: [(isinstance(k, str), k) for k in raised.keys])
            found.append((group[0], list(dict.fromkeys(k for r in group for k in r.keys))))
    return found


@rule
def sample_raises(evidence: Evidence) -> Iterator[Finding]:
    size = evidence.size or 0
    too_many_weights = any(w.direct and w.count > size for w in evidence.all(Weights))
    for raised, keys in grouped(evidence, "sample"):
        if too_many_weights and all(isinstance(key, int) and key >= size for key in keys):
            continue  # the weights are the cause, and have their own finding
        healthy = {key for read in evidence.all(Read) for key in read.keys}
        again = not evidence.settings.stream and healthy.issuperset(raised.keys)
        when = "It was read once, and reading it again raised" if again else "Reading it raised"
        others = f" Likewise for {listed(keys[1:])}." if len(raised.keys) < len(keys) else ""
        where = place(raised.keys, evidence.settings.stream)
        fix = leave_out(keys, evidence)
        if not any(read.keys for read in evidence.all(Read)):
            fix = "# No sample could be read. For the whole traceback:\nnext(iter(loader))"
        elif healthy.issuperset(keys) and not evidence.settings.stream:  # the samples are sound
            fix = "# The same sample can be read at other times. Look at what reading uses up:\n"
            fix += "for epoch in range(2):\n    for batch in loader: pass"
        if raised.handle and not raised.file and (healthy.issuperset(keys) or not healthy):
            where, fix = raised.handle, _OPEN_LATE
            others = (
                f" It happened at {place(raised.keys, evidence.settings.stream)}. Forked workers "
                "inherit this open handle."
            )
        file = (
            f" The file is {raised.file}" if raised.file and raised.file not in raised.error else ""
        )
        yield SAMPLE_FAILS("fault", where, f"{when} {raised.error}.{others}{file}", fix)
    for raised, _ in grouped(evidence, "sampler"):
        yield SAMPLE_FAILS(
            "fault",
            raised.field,
            f"Iterating raised {raised.error}.",
            "# For the whole traceback:\nfor batch in loader: pass",
        )


@rule
def loop_raises(evidence: Evidence) -> Iterator[Finding]:
    """What only a plain loop meets, such as an error in a wrapper."""
    for one in [one for one in evidence.passes() if one.error][:1]:
        if not (our_doing(one.error, evidence, in_loop=True) or grouped(evidence, "sampler")):
            seen = f"Step {one.steps} of epoch {one.epoch} raised {one.error}."
            fix = (
                "# For the whole traceback:\nfor epoch in range(2):\n    for batch in loader: pass"
            )
            yield SAMPLE_FAILS("fault", "loader", seen, fix)


@rule
def not_picklable(evidence: Evidence) -> Iterator[Finding]:
    settings = evidence.settings
    for found in (one for one in evidence.all(Unpicklable) if not our_doing(one.error, evidence)):
        # Opening a handle in each worker mends both what it breaks under fork, and its pickling.
        if settings.forks and any(one.where == found.path for one in sample_raises(evidence)):
            continue
        level: Level = "fault"
        effect = f"Workers start by {settings.start_method}, so they cannot start."
        if settings.forks:
            level = "note" if found.interactive else "risk"
            effect = "That works under fork, but not on macOS, Windows or Python 3.14."
        if found.interactive:
            cause = f"`{found.error}` is defined interactively, where no new process can import it."
            fix = "# Move it to a module, or run `%load_ext loaderlab` and begin its cell with:\n"
            fix += "%%importable"
        elif "<locals>" in found.error or "<lambda>" in found.error:
            cause = f"It cannot be pickled: {found.error}."
            fix = "# Define it at the top level of a module, and bind arguments with partial:\n"
            fix += "functools.partial(function, argument=value)"
        else:
            cause = f"It cannot be pickled: {found.error}."
            fix = (
                "# Leave it out of the pickle, and make it again on first use:\n"
                "def __getstate__(self):\n"
                f"    return {{**self.__dict__, {_attribute(found.path)!r}: None}}"
            )
        yield NOT_PICKLABLE(level, found.path, f"{cause} {effect}", fix)


def _attribute(path: str) -> str:
    return re.sub(r"\[.*?\]", "", path).rpartition(".")[2]
