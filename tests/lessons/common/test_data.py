import pytest
from PIL import Image

from loaderlab.lessons.common.images import CLASSES, shapes
from loaderlab.lessons.common.text import sentences


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LOADERLAB_CACHE", str(tmp_path / "caché one"))


def test_shapes_are_real_jpegs_in_their_class_folders():
    for path, label in shapes(4, size=(40, 30)):
        with Image.open(path) as image:
            assert (image.format, image.size, path.parent.name) == (
                "JPEG",
                (40, 30),
                CLASSES[label],
            )


def test_the_seed_alone_decides_the_data(tmp_path, monkeypatch):
    def contents(seed):
        return shapes(1, seed=seed)[0][0].read_bytes(), sentences(20, seed).read_bytes()

    first = contents(0)
    monkeypatch.setenv("LOADERLAB_CACHE", str(tmp_path / "two"))
    assert contents(0) == first
    assert not set(contents(1)) & set(first)


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"")])
def test_damaged_data_is_made_again(damage):
    path, _ = shapes(3)[1]
    original = path.read_bytes()
    damage(path)
    assert shapes(3)[1][0].read_bytes() == original


def test_a_size_that_is_one_number_is_refused_in_words():
    with pytest.raises(TypeError, match=r"\(width, height\); got 32"):
        shapes(3, size=32)
