"""Checks for what stops an epoch, or garbles what it reads."""

import errno
import os
import signal
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from loaderlab.diagnosis.evidence import (
    Busy,
    Crashed,
    Died,
    Evidence,
    FileMoved,
    Noticed,
    Protected,
    Raised,
    Read,
    Stalled,
    Unpicklable,
)
from loaderlab.diagnosis.findings import Finding, Level, listed, place
from loaderlab.diagnosis.values import Key

_LONG_WAIT = 3.0


def _where(doing: Busy, evidence: Evidence) -> str:
    if doing.stage == "start":
        return "worker_init_fn"
    where = place(doing.keys, evidence.settings.stream)
    return f"collate_fn, given {where}" if doing.stage == "collate" else where


def _leave_out(keys: list[Key], evidence: Evidence) -> str:
    if evidence.settings.stream or not keys:
        return "# Catch the failure where it happens, log the record, and skip or repair it."
    if not all(isinstance(key, int) for key in keys):
        return f"# Repair this sample, or leave its key out of the sampler.\ndataset[{keys[0]}]"
    return (
        "# Repair the data, or leave it out:\n"
        f"bad = {{{', '.join(map(str, keys[:20]))}}}\n"
        "dataset = torch.utils.data.Subset(dataset, sorted(set(range(len(dataset))) - bad))"
    )


def worker_died(evidence: Evidence) -> Iterator[Finding]:
    for died in evidence.all(Died):
        how = f"exited with status {died.status}"
        with suppress(ValueError):
            how = f"was killed by {signal.Signals(-died.status).name}"
        who = "The worker" if evidence.settings.workers else "The whole process"
        keys = list(died.doing.keys) if died.doing.stage == "sample" else []
        yield Finding(
            "worker-died",
            "fault",
            _where(died.doing, evidence),
            f"{who} {how} here, with no Python exception.",
            _leave_out(keys, evidence),
        )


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
            or times[len(times) // 2] * 20 * max(1, len(doing.keys)) > stalled.seconds
            or doing.stage == "start"
        ):
            level = "risk" if not times and stalled.seconds >= _LONG_WAIT else "note"
            compared = "which is a hang unless it is meant to be this slow"
        yield Finding(
            "sample-fails",
            level,
            _where(doing, evidence),
            f"The call had not returned after {stalled.seconds:.0f} s, {compared}.",
            "# To see where it waits, put this at the top of the call:\n"
            "import faulthandler; faulthandler.dump_traceback_later(10)",
        )


def our_doing(raised: Raised, evidence: Evidence) -> Crashed | None:
    """What went unchecked, if this error comes from reading a copy and not from the loader."""
    if "in forked subprocess" in raised.error and not evidence.settings.forks:
        return Crashed("samples that use the GPU", "A forked copy cannot use CUDA.")
    if os.strerror(errno.EBADF) in raised.error and evidence.all(Protected):
        why = f"A copy may not write to {listed(evidence.all(Protected)[0].files)}."
        return Crashed("samples that write to an open file", why)
    return None


def _grouped(evidence: Evidence, *stages: str) -> list[tuple[Raised, list[Key]]]:
    """Failures of one sort together, so that the report does not depend on the shuffle."""
    groups = defaultdict(list)
    for raised in evidence.all(Raised):
        if raised.stage in stages and not our_doing(raised, evidence):
            sort = raised.field if raised.stage == "collate" else raised.error.split(":")[0]
            groups[raised.stage, sort, len(raised.keys) == 1].append(raised)
    named = any(single for _, _, single in groups)
    found = []
    for (stage, _, single), group in sorted(groups.items()):
        if single or not named or stage != "collate":
            group.sort(key=lambda raised: [(isinstance(k, str), k) for k in raised.keys])
            found.append((group[0], list(dict.fromkeys(k for r in group for k in r.keys))))
    return found


def sample_raises(evidence: Evidence) -> Iterator[Finding]:
    for raised, keys in _grouped(evidence, "sample"):
        if raised.epoch and _only_on_second_reading(raised, evidence):
            when = "It was read once, and reading it again raised"
        else:
            when = "Reading it raised"
        others = f" Likewise for {listed(keys[1:])}." if len(raised.keys) < len(keys) else ""
        where = place(raised.keys, evidence.settings.stream)
        fix = _leave_out(keys, evidence)
        if not any(read.keys for read in evidence.all(Read)):
            fix = "# No sample could be read. For the whole traceback:\nnext(iter(loader))"
        yield Finding("sample-fails", "fault", where, f"{when} {raised.error}.{others}", fix)
    for raised, _ in _grouped(evidence, "sampler") or _grouped(evidence, "start"):
        yield Finding(
            "sample-fails",
            "fault",
            raised.field or "loader",
            f"Iterating raised {raised.error}.",
            "# For the whole traceback:\nfor batch in loader: pass",
        )


def _only_on_second_reading(raised: Raised, evidence: Evidence) -> bool:
    return any(r.epoch == 0 and raised.keys[0] in r.keys for r in evidence.all(Read))


def collate_fails(evidence: Evidence) -> Iterator[Finding]:
    for raised, keys in _grouped(evidence, "collate"):
        sentences = [f"It {raised.detail}."] if raised.detail else []
        if raised.error:
            sentences.append(f"Collating its batch raised {raised.error.rstrip('.')}.")
        else:
            sentences.append("Collation drops the field without an error.")
        if len(raised.keys) < len(keys):
            sentences.append(f"Likewise for {listed(keys[1:])}.")
        where = place(raised.keys, evidence.settings.stream, raised.field)
        fix = _collate_fix(raised, keys, evidence)
        yield Finding("collate-fails", "fault", where, " ".join(sentences), fix)


def _collate_fix(raised: Raised, keys: list[Key], evidence: Evidence) -> str:
    detail = raised.detail
    if "negative stride" in detail:
        return "# In __getitem__, after flipping:\narray = np.ascontiguousarray(array)"
    if "requires grad" in detail:
        return "# In __getitem__:\ntensor = tensor.detach()"
    if detail.startswith("is None"):
        return _leave_out(keys, evidence)
    if detail.startswith("is missing") or detail.endswith("is missing"):
        return (
            "# Give every sample the same fields, in __getitem__:\nsample = {**defaults, **sample}"
        )
    if "shape" in detail or "sequence of" in detail:
        return (
            "# Give every sample one shape in __getitem__ (resize it, or convert it to RGB),\n"
            "# or pad the field in a collate_fn:\n"
            "torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)"
        )
    return (
        "# Return tensors, arrays, numbers or strings, of one type in each field,\n"
        "# or keep the samples as they are:\nDataLoader(dataset, collate_fn=list, ...)"
    )


def not_picklable(evidence: Evidence) -> Iterator[Finding]:
    settings = evidence.settings
    for found in evidence.all(Unpicklable):
        level: Level = "fault"
        effect = f"Workers start by {settings.start_method}, so they cannot start."
        if settings.forks:
            level = "note" if found.interactive else "risk"
            effect = "That works under fork, but not on macOS, Windows or Python 3.14."
        if found.interactive:
            cause = f"`{found.error}` is defined interactively, where no new process can import it."
            fix = "# Move it to a module, or run `%load_ext loaderlab` and begin its cell with:\n"
            fix += "%%importable"
        elif "local" in found.error or "lambda" in found.error:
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
        yield Finding("not-picklable", level, found.path, f"{cause} {effect}", fix)


def _attribute(path: str) -> str:
    return path.rsplit(".", 1)[-1].split("[")[0]


def shared_files(evidence: Evidence) -> list[FileMoved]:
    if Noticed("lock") in evidence.all(Noticed):  # the workers take turns
        return []
    movers = defaultdict(set)
    for moved in evidence.all(FileMoved):
        movers[moved.descriptor].add(moved.worker)
    return [moved for moved in evidence.all(FileMoved) if len(movers[moved.descriptor]) > 1]


def shared_file_offset(evidence: Evidence) -> Iterator[Finding]:
    for moved in sorted(shared_files(evidence), key=lambda moved: moved.descriptor):
        yield Finding(
            "shared-file-offset",
            "fault",
            moved.path or moved.file,
            f"`{moved.file.rsplit('/', 1)[-1]}` was opened before the workers were forked, so they "
            "share one position in it, and more than one of them moves it. A worker can get the "
            "bytes that another one asked for.",
            "# Open the file in the process that reads it:\n"
            "if self.pid != os.getpid():  # None in __init__\n"
            "    self.file, self.pid = open(self.path, 'rb'), os.getpid()",
        )
