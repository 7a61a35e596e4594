"""Validation that serves something else in each pass."""

from collections import Counter
from collections.abc import Iterator

from loaderlab import lesson_links
from loaderlab.findings.finding import WEAKENS, Code, Finding, rule
from loaderlab.findings.matching import ByFields, same_order
from loaderlab.recording.evidence import Evidence
from loaderlab.recording.rows import kind_of

VALIDATION_RANDOM = Code("validation-random", lesson_links.SCRIPT, WEAKENS)

_OWN_DATASET = (
    "# Give validation a dataset of its own, with no random transform, and serve all.\n"
    "# If it must draw, as for pairs or masks, let the sample decide the seed:\n"
    "generator = torch.Generator().manual_seed(index)"
)
_COLLATE_ONCE = (
    "# Give validation a collate_fn that does not draw. If it must, as for masked words,\n"
    "# collate once, and keep the batches:\n"
    "loader = DataLoader(list(loader), batch_size=None)"
)


@rule
def validation_random(evidence: Evidence) -> Iterator[Finding]:
    passes = evidence.passes()
    if evidence.settings.role != "validation" or len(passes) < 2 or any(p.error for p in passes):
        return
    if not (first := passes[0].rows) or not (second := passes[1].rows):
        return
    whole = passes[0].complete and passes[1].complete
    own = [field for row in first[:1] for field in row.prints if not kind_of(field)]
    earlier = {row.key: row for row in first if row.key is not None}
    changed, seen, fix = [], "", _OWN_DATASET
    if earlier:
        pairs = [(earlier[row.key], row) for row in second if row.key in earlier]
        changed = [f for f in own if any(a.prints.get(f) != b.prints.get(f) for a, b in pairs)]
        if whole and Counter(row.key for row in first) != Counter(row.key for row in second):
            seen = "Two passes served different samples, as they do with `shuffle` and `drop_last`."
    elif whole or (evidence.draws and same_order(*passes[:2])):
        count = None if whole else min(len(first), len(second))
        changed = [
            f
            for f in own
            if Counter(r.prints.get(f) for r in first[:count])
            != Counter(r.prints.get(f) for r in second[:count])
        ]
    changed = [f for f in changed if evidence.draws or f in first[0].bulk]  # and not a clock
    if changed:
        seen = f"Two passes served different values in `sample{changed[0]}`."
    same = ByFields(own)
    batches = ([list(map(same, batch)) for batch in one.batches] for one in passes[:2])
    steps = zip(*batches, *([step.print for step in one.kept] for one in passes[:2]), strict=False)
    where = f"sample{changed[0]}" if changed else "loader"
    if not seen and evidence.draws and any(a == b and x and y and x != y for a, b, x, y in steps):
        seen = "In two passes, `collate_fn` made different values from the same samples."
        where, fix = "collate_fn", _COLLATE_ONCE
    if seen:
        who = "It" if where == "collate_fn" else "Reading"
        seen += "".join(f" {who} draws from {draw.generator}." for draw in evidence.draws[:1])
        seen += " One model then gets a different score each time."
        yield VALIDATION_RANDOM("risk", where, seen, fix)
