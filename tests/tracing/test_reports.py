"""The timeline and the saved trace."""

import json
import re

import pytest
from torch.utils.data import DataLoader

from loaderlab import trace
from loaderlab.tracing import pictures
from loaderlab.tracing.records import BatchRecord

pytestmark = pytest.mark.xdist_group("tracing reports")  # they share one traced loader


def record(number, worker=0, fetch=0.5, marks=None):
    return BatchRecord(
        epoch=0,
        number=number,
        worker=worker,
        indices=(2 * number, 2 * number + 1),
        size=2,
        origin=0,
        opened=None,
        marks=marks,
        built=(number, number + fetch, number + fetch + 0.1),
        served=(number + 0.5, number + 1, number + 1.5),
    )


@pytest.fixture(scope="module")
def traced():
    traced = trace(DataLoader(range(100, 108), batch_size=4, num_workers=3))
    for _ in range(2):
        list(traced)
    return traced


def test_timeline_has_every_lane_phase_and_index(traced):
    picture = traced.timeline()
    assert re.findall(r"^(\S.*?) +\|", picture.text, flags=re.M) == [
        "worker 0",
        "worker 1",
        "worker 2",
        "loop",
    ]
    for phase in ("start-up", "fetch", "collate", "ready", "loop waits", "training step"):
        assert f'title="{phase}' in picture.html
    assert "epoch 1, batch 1, indices 4, 5, 6, 7" in picture.html


def test_timeline_zooms(traced):
    html = traced.timeline(epoch=1, batches=slice(1, None)).html
    assert set(re.findall(r"epoch \d, batch \d", html)) == {"epoch 1, batch 1"}
    with pytest.raises(ValueError, match="epochs 0 to 1"):
        traced.timeline(epoch=7)


@pytest.mark.parametrize(("batches", "workers"), [(100_000, 8), (5000, 128), (239, 2)])
def test_timeline_stays_under_a_megabyte(batches, workers):
    records = [record(number, number % workers) for number in range(batches)]
    picture = pictures.timeline(records, workers, batches)
    assert len(picture.html.encode()) + len(picture.text.encode()) < 1_000_000
    assert f"worker {workers - 1}" in picture.html and "indices 0, 1" in picture.html


def test_keys_stay_text():
    key = '"><script>alert(1)</script>'
    traced = trace(DataLoader({key: 1}, sampler=[key]))
    list(traced)
    html = traced.timeline().html
    assert "<script" not in html and "&lt;script" in html


def test_an_unused_trace_says_so():
    traced = trace(DataLoader(range(3)))
    assert "No batch has been traced" in str(traced.timeline()) == str(traced.summary())
    assert "`loaderlab watch`" in str(traced.summary())
    assert traced.summary().as_dict()["batches"] == 0


def test_an_empty_loader_is_not_blamed_on_the_loop():
    traced = trace(DataLoader([]))
    assert list(traced) == [] and str(traced.summary()) == "The loader gave no batch."


@pytest.mark.parametrize("worker", [None, 1])
def test_a_crowded_timeline_shows_the_same_shares_as_a_detailed_one(worker, monkeypatch):
    records = [record(number, worker, fetch=0.2 + number / 2000) for number in range(500)]
    records += [r._replace(built=None) for r in map(record, range(500, 520), [None] * 20)]
    inner = [record(number, worker) for number in range(520, 560)]

    def shares():
        html = pictures.timeline(records, 2, 520, inner).html
        return [sorted(title.split(", ")) for title in re.findall(r'title="([^"\n]*)', html)]

    detailed = shares()
    monkeypatch.setattr(pictures, "MAX_DETAILED", 50)
    assert len(detailed) > 200 and shares() == detailed


def test_saved_slices_nest_on_each_track(traced, tmp_path):
    traced.save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text(encoding="utf-8"))["traceEvents"]
    fetches = [event["args"]["indices"] for event in events if event["name"] == "fetch"]
    assert fetches == [[0, 1, 2, 3], [4, 5, 6, 7]] * 2
    assert sum(event["name"] == "sample" for event in events) == 16
    slices = [
        (event["tid"], round(event["ts"] * 1000), round((event["ts"] + event["dur"]) * 1000))
        for event in events
        if event["ph"] == "X"
    ]
    assert not [
        (a, b) for a in slices for b in slices if a[0] == b[0] and a[1] < b[1] < a[2] < b[2]
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["trace.json"]


def test_odd_keys_can_be_saved(tmp_path):
    traced = trace(DataLoader({("a", 1): 0, b"\xff": 1}, batch_size=2, sampler=[("a", 1), b"\xff"]))
    list(traced)
    traced.save(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text(encoding="utf-8"))["traceEvents"]
    assert [e["args"]["index"] for e in events if e["name"] == "sample"] == ["('a', 1)", r"b'\xff'"]


def test_a_bad_path_is_named(traced, tmp_path):
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        traced.save(tmp_path / "missing" / "trace.json")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        traced.save(tmp_path)
