import matplotlib.pyplot as plt
import pytest
import torch

from loaderlab.lessons.common.gallery import show_images


@pytest.fixture
def shown(monkeypatch):
    def show(images):
        plt.switch_backend("agg")
        monkeypatch.setattr(plt, "show", lambda: None)
        show_images("Batch", images, range(len(images)))
        figure = plt.gcf()
        plt.close(figure)
        return figure.get_suptitle(), [i.get_array() for axis in figure.axes for i in axis.images]

    return show


@pytest.mark.parametrize("shape", [(3, 6, 9), (6, 9, 3), (1, 6, 9), (6, 9)])
def test_any_usual_layout_keeps_its_height_and_width(shown, shape):
    _, images = shown(torch.linspace(-2, 2, 5 * torch.Size(shape).numel()).view(5, *shape))
    assert [image.shape[:2] for image in images] == [(6, 9)] * 5
    assert all(0 <= image.min() < image.max() <= 1 for image in images)


@pytest.mark.parametrize(("count", "title"), [(0, "(0 of 0 images)"), (1, "Batch"), (9, "(8 of 9")])
def test_the_title_says_when_images_are_left_out(shown, count, title):
    found, images = shown(torch.zeros(count, 3, 6, 9, dtype=torch.uint8))
    assert title in found and len(images) == min(count, 8)


def test_what_is_not_an_image_is_refused_with_its_shape(shown):
    with pytest.raises(ValueError, match=r"shape \(5,\)"):
        shown(torch.zeros(2, 5))
