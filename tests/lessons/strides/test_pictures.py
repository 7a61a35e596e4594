import matplotlib.pyplot as plt
import pytest
import torch

from loaderlab.lessons.strides import draw_images


@pytest.fixture
def panel_of(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: None)

    def panel_of(image):
        draw_images(image=image)
        return plt.gcf().axes[0]

    yield panel_of
    plt.close("all")


@pytest.mark.parametrize(
    "image",
    [
        torch.full((3, 5, 7), 51, dtype=torch.uint8),
        torch.full((1, 5, 7), 51.0),
        torch.full((5, 7), 0.2, requires_grad=True),
        torch.full((5, 7, 4), 0.2).permute(2, 0, 1),
    ],
)
def test_an_image_of_any_usual_kind_has_its_own_size_brightness_and_strides(panel_of, image):
    panel = panel_of(image)
    pixels = panel.images[0].get_array()
    assert pixels.shape[:2] == (5, 7) and pixels.mean() == pytest.approx(0.2, abs=1e-4)
    assert str(image.stride()) in panel.get_title()


@pytest.mark.parametrize("shape", [(5, 7, 3), (3, 0, 7), (12,), (), (2, 3, 5, 7)])
def test_another_shape_is_named_and_not_drawn(panel_of, shape):
    panel = panel_of(torch.zeros(shape))
    assert not panel.images and "Not drawn" in panel.texts[0].get_text()
    assert f"shape {shape}" in panel.get_title()


def test_it_needs_named_tensors():
    for images in ({}, {"array": torch.zeros(3, 5, 7).numpy()}):
        with pytest.raises(TypeError, match="tensors by name"):
            draw_images(**images)
