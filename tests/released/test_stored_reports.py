"""A program that reads a release's saved trace or ``watch`` report can read today's too.

That release wrote both for ``train.py``. Times differ between runs, so only their form is compared.
"""

import json
import runpy
from pathlib import Path

from loaderlab import trace, watch

HERE = Path(__file__).parent
make_loader = runpy.run_path(str(HERE / "train.py"))["make_loader"]


def stored(name):
    return json.loads((HERE / "259e199" / name).read_bytes())


def keeps(new, old):
    """Whether ``new`` has every key of ``old``, with the same value or another time."""
    if isinstance(old, dict):
        return all(key in new and keeps(new[key], value) for key, value in old.items())
    if isinstance(old, float):
        return isinstance(new, int | float) and new >= 0
    return new == old


def test_a_saved_trace_has_every_event(tmp_path):
    traced = trace(make_loader())
    list(traced)
    traced.save(tmp_path / "trace.json")
    old, new = stored("trace.json"), json.loads((tmp_path / "trace.json").read_bytes())
    events = new["traceEvents"]
    assert keeps(new["otherData"], old["otherData"])
    assert [e for e in old["traceEvents"] if not any(keeps(event, e) for event in events)] == []
    waits = [event["dur"] / 1e6 for event in events if event["name"] == "wait"]
    assert all(abs(w - b.wait.seconds) < 1e-6 for w, b in zip(waits, traced.batches, strict=True))


def test_a_watch_report_has_every_key():
    with watch() as run:
        loader = make_loader()
        for _ in range(2):
            list(loader)
    old, new = stored("watch.json"), json.loads(json.dumps(run.as_dict()))
    [old_loader], [new_loader] = old.pop("loaders"), new["loaders"]
    for sentences in ("hot", "advice", "not_seen"):  # these depend on the times
        assert type(new_loader[sentences]) is type(old_loader.pop(sentences))
    [example, *_] = old["report"].pop("not_checked")
    assert {*example} <= {*new["report"]["not_checked"][0]}
    assert keeps(new_loader, old_loader) and keeps(new, old)
