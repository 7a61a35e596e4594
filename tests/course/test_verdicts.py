"""Verdicts are kept beside the notebooks, and the learner sees them."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from torch.utils.data import DataLoader

from loaderlab.course import check, my_progress, verdicts
from loaderlab.course.submissions import read_learner


def right(samples, batch_size):
    return DataLoader(samples, batch_size)


def wrong(samples, batch_size):
    return DataLoader(samples)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A learner's folder, with the kernel in a subfolder of it."""
    (tmp_path / verdicts.RECORD).write_bytes(b"{}")
    (tmp_path / "monday").mkdir()
    monkeypatch.setattr(verdicts, "_KERNEL_FOLDER", tmp_path / "monday")
    return tmp_path


def test_the_best_verdict_is_kept_with_no_notebook_saved(folder):
    for answer, kept in [(wrong, "wrong"), (right, "passed"), (wrong, "passed")]:
        check("first_loader", answer)
        assert read_learner(folder).verdicts == {"first_loader": kept}


def test_the_learner_sees_this_lesson_and_the_others_that_were_begun(folder):
    assert "Lesson 00: 0 of 1 exercise passed" in my_progress("00").text
    assert "Lesson 00" not in my_progress("01").text
    check("first_loader", right), check("Windows", 3)
    assert "1 of 1 exercise passed\n✓ Passed  first_loader" in my_progress(0).text
    lines = [" ".join(line.split()) for line in my_progress("01").text.splitlines()]
    assert {"✗ Not yet Windows", "Lesson 00 1 of 1 exercise passed"} <= set(lines)
    with pytest.raises(ValueError, match="no lesson '99'"):
        my_progress("99")


def test_a_program_with_no_notebook_beside_it_writes_nothing(folder):
    (folder / verdicts.RECORD).unlink()
    assert check("first_loader", right).status == "passed"
    assert [path.name for path in folder.rglob("*")] == ["monday"]


def test_a_notebook_that_was_copied_by_hand_keeps_its_verdicts_too(folder):
    (folder / verdicts.RECORD).unlink()
    (folder / "monday/mine.ipynb").write_bytes(b'{"cells": []}')
    check("first_loader", right)
    assert read_learner(folder / "monday").verdicts == {"first_loader": "passed"}


@pytest.mark.parametrize("content", [b'{"verdicts": {"a": "pas', b"[]", b'{"verdicts": 3}'])
def test_a_damaged_file_is_named_and_kept_and_the_verdict_is_still_given(folder, content):
    (folder / verdicts.FILE).write_bytes(content)
    verdict = check("first_loader", right)
    assert verdict.status == "passed" and f"{verdicts.FILE} is damaged" in verdict.message
    assert f"{verdicts.FILE} is damaged" in my_progress("00").text
    assert (folder / verdicts.FILE).read_bytes() == content


def test_kernels_that_write_at_once_lose_nothing(folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: verdicts.add(folder, {f"e{n}": "passed"}), range(24)))
    assert len(read_learner(folder).verdicts) == 24


def test_a_check_keeps_all_that_was_typed_into_the_file(folder):
    typed = {"first_loader": "Passed", "Windows": "done", "mine": 3}
    (folder / verdicts.FILE).write_bytes(json.dumps({"verdicts": typed}).encode())
    check("first_loader", wrong)
    saved = verdicts.parse((folder / verdicts.FILE).read_bytes())
    assert saved == typed | {"first_loader": "passed"}
    assert "Windows is 'done'" in my_progress("00").text
