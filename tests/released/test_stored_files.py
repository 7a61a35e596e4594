"""What a learner stored with a release still opens. That release's own code wrote these files.

``folder`` is a learner's folder, cut down. In d9edc88, lesson 00 is untouched, and lesson 01 has
one exercise passed, one wrong and one not tried. In 259e199, which was started with
``--no-solutions``, lesson 00 is passed, and one more verdict is only in ``my-progress.json``.
Each ``shard.idx`` is an index of d9edc88's ``shard.tar``: version 1, and version 2.
"""

import json
import re
import shutil
import tarfile
from pathlib import Path

import nbformat
import pytest
from lesson_files import LESSONS, learner_cells

from loaderlab import TarDataset, cli
from loaderlab.commands import start as start_command
from loaderlab.course import authoring, my_progress, verdicts
from loaderlab.course.progress import read_syllabus
from loaderlab.course.retired import RETIRED
from loaderlab.course.submissions import read_learner
from loaderlab.shards import saved, shard

HERE = Path(__file__).parent
VERDICTS = {
    "d9edc88": {"Windows": "passed", "Readings": "wrong"},
    "259e199": {"count_batches": "passed", "Windows": "wrong"},
}
CHANGED = {"d9edc88": LESSONS[1], "259e199": LESSONS[0]}


@pytest.fixture(params=VERDICTS)
def release(request):
    return request.param


@pytest.fixture
def folder(release, tmp_path):
    return shutil.copytree(HERE / release / "folder", tmp_path / "my-lessons")


@pytest.fixture
def upgrade(folder, tmp_path, monkeypatch, capsys):
    """Run `loaderlab start` with two lessons that are sure to be newer than the release's."""
    newer = [tmp_path / lesson.name for lesson in LESSONS[:2]]
    for lesson, path in zip(LESSONS, newer, strict=False):
        path.write_bytes(json.dumps(json.loads(lesson.read_bytes()) | {"metadata": {}}).encode())
    monkeypatch.setattr(start_command, "shipped_lessons", lambda: newer)

    def upgrade():
        assert cli.main(["start", str(folder), "--no-launch"]) == 0
        return capsys.readouterr().out

    return upgrade


def tried(folder):
    learner = read_learner(folder)
    assert learner.problems == []
    return {name: learner.verdicts[name] for name in learner.tried()}


def test_start_keeps_the_changed_lesson_and_gives_the_newest_of_each(release, folder, upgrade):
    changed, said = CHANGED[release], upgrade()
    assert f"{changed.name}: a newer lesson exists" in said
    assert ("1 lesson updated" in said) == (release == "d9edc88")
    theirs = HERE / release / "folder" / changed.name
    assert (folder / changed.name).read_bytes() == theirs.read_bytes()
    for lesson in LESSONS[:2]:
        newest = folder / (f"{lesson.stem}.new.ipynb" if lesson == changed else lesson.name)
        assert authoring.read(newest).cells == learner_cells(lesson, release == "d9edc88")


def test_its_verdicts_count_once_before_and_after_an_upgrade(
    release, folder, upgrade, monkeypatch, capsys
):
    def shown():
        assert cli.main(["progress", str(folder), "--csv"]) == 0
        return capsys.readouterr(), my_progress("01").text

    monkeypatch.setattr(verdicts, "_KERNEL_FOLDER", folder)
    before = shown()
    assert tried(folder) == VERDICTS[release] and before[0].err == ""
    upgrade()
    assert shown() == before


def test_after_an_upgrade_its_verdicts_survive_clearing_the_outputs(release, folder, upgrade):
    upgrade()
    path = folder / CHANGED[release].name
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        cell.outputs = []
    nbformat.write(notebook, path)
    assert tried(folder) == VERDICTS[release]


def test_a_verdict_on_an_exercise_that_has_left_the_course_is_still_shown(monkeypatch, capsys):
    folder = HERE / "259e199" / "folder"
    monkeypatch.setattr(verdicts, "_KERNEL_FOLDER", folder)
    assert re.search("Passed +count_batches +no longer in the lesson", my_progress("00").text)
    assert "count_batches" not in my_progress("01").text
    for options, shown in [([], "count_batches (passed)"), (["--csv"], ",retired,1,0,0")]:
        assert cli.main(["progress", str(folder), *options]) == 0
        said = capsys.readouterr()
        assert shown in said.out and not said.err


def test_every_released_exercise_is_in_the_course_or_retired():
    released = json.loads((HERE / "exercises.json").read_bytes())
    lesson_of = {name: stem[:2] for stem, own in read_syllabus(LESSONS).items() for name in own}
    assert released.items() <= (lesson_of | RETIRED).items()


def test_a_notebook_alone_has_its_verdicts(tmp_path):
    shutil.copy(HERE / "259e199" / "folder" / LESSONS[0].name, tmp_path)
    assert tried(tmp_path) == {"count_batches": "passed"}


def test_its_tar_index_is_rebuilt_once(release, tmp_path, monkeypatch):
    """It does not record which names are in doubt, so it cannot be trusted to refuse them."""
    tar, index = HERE / "d9edc88" / "shard.tar", (HERE / release / "shard.idx").read_bytes()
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
