import pytest

from loaderlab.lessons.pinning.pictures import draw_pages


@pytest.mark.parametrize("pages", [1, 256, 257, 4096])
def test_the_last_page_shows_in_a_buffer_of_any_size(pages):
    text = draw_pages("", {"now": [False] * (pages - 1) + [True]}).text
    label, boxes, note = text.splitlines()
    assert label == f"now: 1 of {pages:,} in RAM"
    assert boxes.lstrip(".") in ("#", "+") and len(boxes) <= 256
    assert ("is a page" in note) == (len(boxes) == pages)


def test_no_pages_can_be_drawn():
    assert "0 of 0" in draw_pages("", {"now": []}).text
    assert draw_pages("title", {}).text.startswith("title")
