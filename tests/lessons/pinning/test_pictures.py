import pytest

from loaderlab.lessons.pinning.pictures import model_transfers


@pytest.mark.parametrize(
    ("pinned", "non_blocking", "side_stream", "total"),
    [
        (False, False, False, 5 * (3 + 6 + 10)),
        (False, True, True, 5 * (3 + 6 + 10)),
        (True, True, False, 5 * (6 + 10)),
        (True, False, True, 6 + 5 * 10),
        (True, True, True, 6 + 5 * 10),
    ],
)
def test_copies_overlap_only_when_pinned_and_on_a_side_stream(
    pinned, non_blocking, side_stream, total
):
    *_, cores = model_transfers(pinned, non_blocking, side_stream, 0.006, 0.010)
    assert cores.spans[-1].end == pytest.approx(total / 1000)
