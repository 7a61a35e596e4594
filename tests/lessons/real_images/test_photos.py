import subprocess
import sys

import pytest
from skimage import data

from loaderlab.lessons.real_images import photo_folder
from loaderlab.lessons.real_images.photos import SOURCES


@pytest.mark.parametrize("name", [*SOURCES.values(), "hubble_deep_field"])
def test_each_photograph_is_free_to_use(name):
    text = " ".join(getattr(data, name).__doc__.split())
    assert "CC0" in text or "public domain" in text


def test_no_two_files_are_equal():
    files = [path.read_bytes() for path in photo_folder().glob("*/*/*")]
    assert len(set(files)) == len(files) == 120


@pytest.mark.launches
def test_the_checkers_import_without_torchvision_and_scikit_image():
    code = (
        "import sys; sys.modules.update(torchvision=None, skimage=None); "
        "from loaderlab.lessons.real_images import checkers, quizzes; print(*checkers.__all__)"
    )
    assert b"check_image_loaders" in subprocess.check_output([sys.executable, "-c", code])
