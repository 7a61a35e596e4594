"""The checkers and the lesson agree on the dataset's class and on the limits."""

import inspect
import re

import pytest
import torch
from lesson_files import ROOT

from loaderlab.course import authoring
from loaderlab.lessons.capstone import loader_checkers, reader_checkers, repairs, stand_ins

CELLS = authoring.read(ROOT / "notebooks/11_capstone.ipynb").cells
CODE = "\n".join(cell.source for cell in CELLS if cell.cell_type == "code")


def test_the_checkers_photos_behave_like_the_lessons():
    names = {}
    exec(re.search(r"^class Photos:\n(?:(?: .*)?\n)*", CODE, flags=re.M)[0], names)
    classes = names["Photos"], stand_ins.Photos
    assert len({tuple(inspect.signature(kind).parameters) for kind in classes}) == 1
    for transform in (None, str.upper):
        real, ours = (kind([(1j, 0), (2j, 1)], str, transform) for kind in classes)
        assert (vars(real), len(real), list(real)) == (vars(ours), len(ours), list(ours))


def test_the_limits_and_the_photos_are_those_of_the_lesson():
    assert f"agrees(small.read, paths, within={reader_checkers.ROUNDED.mean})" in CODE
    assert f"agrees(drafted.read, paths, within={reader_checkers.DRAFTED.mean})" in CODE
    assert "paths = [path for path, _ in camera[0][::17]]" in CODE


@pytest.mark.parametrize("mirrored", [False, True])
def test_each_allowed_move_is_recognised_and_no_other(mirrored):
    image = stand_ins.numbered_image(300)
    for down in range(-5, 6):
        for right in range(-5, 6):
            moved = image.roll((down, right), dims=(1, 2))
            move = (down, right, mirrored) if max(abs(down), abs(right)) <= 3 else None
            assert stand_ins.move_between(image, moved.flip(2) if mirrored else moved) == move
    for other in (image.flip(1), image.float(), image[:2], torch.zeros_like(image), None):
        assert stand_ins.move_between(image, other) is None


def test_code_that_a_spawned_worker_cannot_get_earns_a_note():
    assert stand_ins.note_on_workers(repairs.Jitter()) == ""
    assert "%%importable" in stand_ins.note_on_workers(lambda path: path)


def test_a_collate_function_that_a_spawned_worker_cannot_get_earns_a_note():
    def answer(training, **options):
        collate = torch.utils.data.default_collate
        return repairs.balanced_loader(training, collate_fn=lambda b: collate(b), **options)

    assert "%%importable" in loader_checkers.check_balanced_loader(answer)
