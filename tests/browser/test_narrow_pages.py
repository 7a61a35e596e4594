"""The picture kit on a phone, and beside JupyterLab's file browser on a small laptop."""

import itertools

import pytest

from loaderlab import draw

pytestmark = [
    pytest.mark.deep,
    pytest.mark.xdist_group("browser"),
    pytest.mark.parametrize("width", [320, 390, 560, 900]),
]

# The left and right edge of each label that shows, and whether its box cuts it.
LABELS = """() => [...document.querySelectorAll("[style*='top;min-width']")].flatMap(e => {
    const text = document.createRange();
    text.selectNodeContents(e);
    const own = text.getBoundingClientRect(), box = e.parentElement.getBoundingClientRect();
    const cut = own.left < box.left - 0.5 || own.right > box.right + 0.5;
    return own.top < box.bottom ? [[Math.round(box.top), own.left, own.right, cut]] : [];
})"""


@pytest.fixture
def show(browser, width):
    with browser.new_context(viewport={"width": width, "height": 600}) as context:
        page = context.new_page()
        yield lambda piece: page.set_content(f"<!doctype html>{piece.html}") or page


@pytest.mark.parametrize("seconds", [0.00079, 0.72, 1.55, 7900])
def test_no_label_of_a_timeline_is_cut_or_overprinted(show, seconds):
    work, step = draw.Kind("work", draw.BLUE, "block", "w"), seconds / 24
    spans = [draw.Span(i * step, (i + 0.9) * step, work, str(i)) for i in range(24)]
    page = show(draw.picture("Title", draw.lanes([draw.Lane("worker 0", spans)])))
    labels = sorted(page.evaluate(LABELS))
    assert sum(line == labels[-1][0] for line, *_ in labels) >= 2, "the axis keeps some labels"
    assert not any(cut for *_, cut in labels)
    for (line, _, right, _), (next_line, left, *_) in itertools.pairwise(labels):
        assert line != next_line or right <= left


def test_bars_in_a_table_keep_their_proportions(show, width):
    rows = [("a pipeline", draw.bars([("", share)], full=1)) for share in (0.45, 0.75, 0.95)]
    page = show(draw.picture("Title", draw.table(rows)))
    bars = [bar.bounding_box() for bar in page.locator("[style*='height:14px']").all()]
    longest = bars[-1]["width"] / 0.95
    assert [bar["width"] / longest for bar in bars] == pytest.approx([0.45, 0.75, 0.95], abs=0.02)
    assert bars[-1]["x"] + longest < width
