"""What a learner stored with a release still opens. That release's own code wrote these files.

``folder`` is a learner's folder cut down to two lessons. Lesson 00 is untouched. Lesson 01 has one
exercise passed, one wrong and one not tried. ``shard.idx`` is the index of ``shard.tar``.
"""

import json
import shutil
import tarfile
from pathlib import Path

import nbformat
import pytest
from lesson_files import LESSONS

from loaderlab import TarDataset, cli
from loaderlab.course.progress import read_learner
from loaderlab.shards import saved, shard

RELEASE = Path(__file__).parent / "d9edc88"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASE / "folder", tmp_path / "my-lessons")


def test_start_updates_the_untouched_lesson_and_keeps_the_changed_one(folder, tmp_path, capsys):
    untouched, changed = (lesson.name for lesson in LESSONS[:2])
    assert cli.main(["start", str(folder), "--no-launch"]) == 0
    said = capsys.readouterr().out
    assert "1 lesson updated" in said and f"{changed}: a newer lesson exists" in said
    assert (folder / changed).read_bytes() == (RELEASE / "folder" / changed).read_bytes()

    cli.main(["start", str(tmp_path / "new"), "--no-launch"])
    assert (folder / untouched).read_bytes() == (tmp_path / "new" / untouched).read_bytes()


def test_its_verdicts_are_read(folder):
    learner = read_learner(folder)
    assert learner.problems == []
    tried = {name: status for name, status in learner.verdicts.items() if status != "not tried"}
    assert tried == {"Windows": "passed", "Readings": "wrong"}


def test_after_an_upgrade_its_verdicts_survive_clearing_the_outputs(folder):
    cli.main(["start", str(folder), "--no-launch"])
    notebook = nbformat.read(folder / LESSONS[1].name, as_version=4)
    for cell in notebook.cells:
        cell.outputs = []
    nbformat.write(notebook, folder / LESSONS[1].name)
    assert read_learner(folder).verdicts == {"Windows": "passed", "Readings": "wrong"}


def test_its_tar_index_is_rebuilt_once(tmp_path, monkeypatch):
    """Version 1 does not record repeated names, so it cannot be trusted to warn of them."""
    tar, index = RELEASE / "shard.tar", (RELEASE / "shard.idx").read_bytes()
    saved.place_for(tar, "utf-8", tmp_path).write_bytes(index)
    # No checkout can give the tar its old times back, so answer with those in the index.
    header, _ = json.JSONDecoder().raw_decode(index[24:].decode("latin-1"))
    for name in ("stamp_of", "settled_stamp"):
        monkeypatch.setattr(shard, name, lambda _: tuple(header["stamp"]))
    TarDataset(tar, index_dir=tmp_path)
    [place] = tmp_path.glob("*.idx")
    assert place.read_bytes() != index
    monkeypatch.setattr(shard, "build_index", lambda *_, **__: pytest.fail("a second scan"))

    samples = list(TarDataset(tar, index_dir=tmp_path))

    members = {s["__key__"] + k: v for s in samples for k, v in s.items() if k != "__key__"}
    with tarfile.open(tar) as archive:
        assert members == {member.name: archive.extractfile(member).read() for member in archive}
    assert [sample["__key__"] for sample in samples] == ["a", "é/b", "c"]


def test_an_index_is_still_looked_for_under_the_same_name(monkeypatch):
    monkeypatch.setattr(saved.os.path, "realpath", lambda _: "/data/shard.tar")
    place = saved.place_for(Path("shard.tar"), "utf-8", Path())
    assert place.name == "d8d6ebffafe20123f95aff743b68ee32.idx"
