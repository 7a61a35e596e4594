"""Checks on random draws, which compare the generators' states and never their outputs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from loaderlab import lesson_links
from loaderlab.findings import streams
from loaderlab.findings.finding import WEAKENS, Code, Finding, listed, rule
from loaderlab.findings.seedings import Use, uses_of
from loaderlab.findings.state import Update
from loaderlab.inspecting.generators import GLOBALS, MADE
from loaderlab.inspecting.reach import is_global
from loaderlab.recording.evidence import Evidence
from loaderlab.recording.sampling import SamplerFacts

RNG_SHARED_BY_WORKERS = Code(
    "rng-shared-by-workers", lesson_links.WORKERS, WEAKENS, only_in_training=True
)
RNG_REPEATS_EACH_EPOCH = Code(
    "rng-repeats-each-epoch", lesson_links.WORKERS, WEAKENS, only_in_training=True
)

_HIDDEN = ".<", ".__", "[...]"  # steps of a path that cannot be typed, such as into a closure


def _repair(uses: list[Use], evidence: Evidence) -> str:
    use, reseeders = uses[0], evidence.offered("seed")
    anew = _is_reachable(use) and not evidence.settings.workers  # else it would not start again
    if anew or use.seeding == "constant" or use.name.startswith(MADE):
        return (
            "# Take the seed from torch, which is seeded afresh for each worker and epoch:\n"
            "seed = int(torch.randint(2**31, ()))"
        )
    if use.name in GLOBALS:
        return (
            "# Remove the seeding: torch, random and numpy.random need no help in workers.\n"
            "# For repeatable runs, seed once:\n"
            "DataLoader(..., generator=torch.Generator().manual_seed(0))"
        )
    if not _is_reachable(use):
        return (
            "# Draw from a global generator, which the loader seeds in each worker:\n"
            "torch.rand(()), random.random(), np.random.random()"
        )
    lines: list[str] = []
    for i, use in enumerate(uses):
        target, draw = f"info.{use.name}", use.draws[0]
        seed = f"info.seed + {i}" if i else "info.seed"
        short = f"({seed}) % 2**32" if i else "info.seed % 2**32"
        owners = [one for one in reseeders if use.name.startswith(one.rpartition(".")[0] + ".")]
        if owners:
            if not any(line.startswith(f"info.{owners[0]}(") for line in lines):
                lines.append(f"info.{owners[0]}({short})")
        elif draw.kind == "Generator":  # in place, since a transform may hold it too
            lines += [f"bits = {target}.bit_generator", f"bits.state = type(bits)({seed}).state"]
        else:
            lines.append(f"{target}.{'manual_seed' if draw.kind == 'torch' else 'seed'}({short})")
    return "\n    ".join(
        [
            "def reseed(worker_id):  # pass worker_init_fn=reseed",
            "info = torch.utils.data.get_worker_info()",
            *lines,
        ]
    )


def _is_reachable(use: Use) -> bool:
    is_hidden = any(step in use.name for step in _HIDDEN)
    return use.name.startswith("dataset.") and not (is_global(use.name) or is_hidden)


def _one_for_each_cause(
    code: Code, found: list[tuple[Use, str]], evidence: Evidence
) -> Iterator[Finding]:
    """Generators that one change would mend get one finding."""
    groups: dict[tuple[str, str], list[Use]] = defaultdict(list)
    for use, seen in found:
        alike = _is_reachable(use) and use.seeding == "never"
        groups["" if alike else _repair([use], evidence), "" if alike else seen].append(use)
    said = {use.name: seen for use, seen in found}
    for uses in groups.values():
        where, seen = uses[0].name, said[uses[0].name]
        if others := [f"`{use.name}`" for use in uses[1:]]:
            seen += f" Likewise for {listed(list(others), 3)}."
        doubt = _doubt(code, uses[0], evidence)
        fix = _repair(uses, evidence)
        yield code("risk" if doubt else "fault", where, seen + doubt, fix)


def _doubt(code: Code, use: Use, evidence: Evidence) -> str:
    """How a reasonable design could give the same draws."""
    settings = evidence.settings
    if use.seeding == "constant":
        return " Should they vary? That suits a fixed mask, and defeats an augmentation."
    if settings.watched and use.draws[0].stage == "collate":
        return " Do these draws change the batches? `diagnose` can try that."
    if use.in_stream and settings.watched and not evidence.passes()[1:]:
        return " If it only shuffles, that does no harm. A second epoch would tell."
    unseen = not settings.watched and not settings.has_before_epoch
    if use.in_stream and unseen and code is RNG_REPEATS_EACH_EPOCH:
        return " If your loop tells the stream its epoch, show that with `before_epoch`."
    return ""


def _drifted_apart(use: Use, evidence: Evidence) -> bool:
    """A stream's workers began in one state, and took different numbers of draws for a sample."""
    starts: dict[tuple[int, int], int | None] = {}
    for draw in use.draws:
        starts.setdefault((draw.epoch, draw.worker), draw.before)
    alike = len({worker for _, worker in starts}) > 1 and len(set(starts.values())) == 1
    only = {draw.generator for draw in evidence.draws} == {use.name}
    alike &= None not in starts.values() and len({epoch for epoch, _ in starts}) > 1
    return use.in_stream and alike and only and streams.differs_from_one_process(evidence)


def _is_shared(use: Use, evidence: Evidence) -> bool:
    if use.seeding == "constant":
        return use.shared and use.replayed
    return use.seeding == "never" and (use.shared or _drifted_apart(use, evidence))


def _shared_uses(evidence: Evidence) -> list[Use]:
    """With them go the dataset's other copied generators, which only one worker happened to use."""
    uses = list(uses_of(evidence))
    shared = [use for use in uses if _is_shared(use, evidence)]
    if any(_is_reachable(use) and use.seeding == "never" for use in shared):
        copied = (u for u in uses if _is_reachable(u) and u.seeding == "never" and u.replayed)
        shared += [use for use in copied if use not in shared]
    return shared


@rule
def shared_by_workers(evidence: Evidence) -> Iterator[Finding]:
    found = []
    for use in _shared_uses(evidence):
        seen = "Workers draw from it in the same state, so they get the same random numbers."
        if use.seeding == "constant":
            seen = "It is given the same seed in every call, so all workers draw the same numbers."
        found.append((use, seen + " Each epoch replays them, too." * use.replayed))
    yield from _one_for_each_cause(RNG_SHARED_BY_WORKERS, found, evidence)


def shared_between(one: Evidence, other: Evidence) -> list[str]:
    """The generators that two ranks draw from in the same state, unless workers share them too."""
    theirs = {(use.name, use.draws[0].stage): use for use in uses_of(other)}
    names = []
    for use in uses_of(one):
        twin = theirs.get((use.name, use.draws[0].stage))
        if twin and use.seeding == twin.seeding == "never" and not _is_shared(use, one):
            for worker in {draw.worker for draw in use.draws}:
                draws = [
                    d._replace(worker=rank)
                    for rank, u in enumerate((use, twin))
                    for d in u.draws
                    if d.worker == worker
                ]
                if replace(use, draws=draws).shared:
                    names.append(use.name)
    return names


@rule
def repeats_each_epoch(evidence: Evidence) -> Iterator[Finding]:
    found, shared = [], _shared_uses(evidence)
    for use in uses_of(evidence):
        if use.seeding in ("never", "constant") and use.replayed and use not in shared:
            seen = "The second epoch draws from it in the same state as the first did, and so "
            seen += "replays the same random numbers."
            if use.seeding == "constant":
                seen = "It is seeded alike for every sample, and again so in the next epoch."
            found.append((use, seen))
    yield from _one_for_each_cause(RNG_REPEATS_EACH_EPOCH, found, evidence)


@rule
def seeded_by_sample(evidence: Evidence) -> Iterator[Finding]:
    """Right for generated data and for evaluation, wrong for augmentation: only a note."""
    facts = evidence.first(SamplerFacts)
    for use in uses_of(evidence) if facts and facts.shuffler and not evidence.all(Update) else ():
        first = Counter(draw.after for draw in use.draws if draw.epoch == 0)
        if use.seeding == "by sample" and any(d.epoch and first[d.after] for d in use.draws):
            yield RNG_REPEATS_EACH_EPOCH(
                "note",
                use.name,
                "Its seed depends on the sample alone, so a sample gets the same draws in every "
                "epoch. That suits generated data, and defeats an augmentation.",
                "seed = int(torch.randint(2**31, ()))  # if the draws should vary",
            )
