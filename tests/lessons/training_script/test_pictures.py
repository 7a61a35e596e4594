import pytest
import torch
from torch.utils.data import DataLoader

from loaderlab import diagnose
from loaderlab.lessons.training_script import pictures


def test_a_split_marks_exactly_the_shared_samples():
    text = pictures.draw_split([3, 1, 2], [2, 9]).text
    assert "1 2! 3" in text and "2! 9" in text and "1 of 2 validation" in text
    assert "!" not in pictures.draw_split([1], [2]).text


@pytest.mark.parametrize("percent", range(10, 55, 5))
@pytest.mark.parametrize("frames", [1, 2, 10])
@pytest.mark.parametrize("unit", ["frames", "videos"])
def test_a_frame_leaks_exactly_when_its_video_is_trained_on(unit, frames, percent):
    text = pictures.draw_videos(frames, percent, unit).text
    videos = [line.split()[2:] for line in text.splitlines() if line.startswith("video ")]
    assert [len(video) for video in videos] == [frames] * pictures.VIDEOS
    assert not any("V" in video if "t" in video else "V!" in video for video in videos)
    leaking = sum(video.count("V!") for video in videos)
    assert f"\n{leaking} of " in text
    assert bool(leaking) == (unit == "frames" and frames > 1)


def test_pairs_are_judged_by_their_numbers_also_beyond_those_shown():
    pairs = [(f"{n}.png", f"{n}_mask.png") for n in range(9)] + [("1.png", "10_mask.png")]
    text = pictures.draw_pairs(pairs).text
    assert "1 of 10 photos" in text and "wrong" not in text


def test_targets_tell_padding_from_a_real_token_with_the_same_id():
    batch = {
        "labels": torch.tensor([[7, 0, 0, -100]]),
        "attention_mask": torch.tensor([[1, 1, 0, 0]]),
    }
    text = pictures.draw_targets(batch).text
    assert "7  0  0!  (–)" in text and "1 of the 3 counted" in text


def test_masks_are_read_across_batches_and_the_samples_stay_unchanged():
    image = torch.zeros(3, 8, 8)
    image[:, 2:5, :3] = 1
    samples = [(image, mask) for mask in (image[:1], image[:1].flip(-1), torch.zeros(1, 8, 8))]
    text = pictures.draw_masks("Masks", DataLoader(samples, 2)).text
    sides = ("left", "right", "absent")
    assert " ".join(f"[object left, mask {side}]" for side in sides) in text
    assert image.sum() == 27


def test_threads_get_one_row_for_each_worker_that_served():
    served = [{"worker": worker, "BLAS": 2 + worker} for worker in (1, 0, 1)]
    rows = pictures.draw_threads({"ours": served}).text.splitlines()[1:-1]
    assert [row.count("▮") for row in rows] == [2, 3]


def test_a_wait_includes_the_start_of_workers():
    facts = {"seconds": {"startup": 0.1, "wait": 0.3, "step": 9}, "batches": 4}
    assert "100 ms" in pictures.draw_waits({"before": facts}).text


def test_a_report_that_examined_nothing_is_not_drawn_as_clean():
    assert "could not tell" in pictures.draw_findings(diagnose(DataLoader([]))).text
