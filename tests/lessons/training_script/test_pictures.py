import pytest
import torch
from torch.utils.data import DataLoader

from loaderlab.lessons.training_script import pictures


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


def test_masks_are_read_across_batches_and_the_samples_stay_unchanged():
    image = torch.zeros(3, 8, 8)
    image[:, 2:5, :3] = 1
    samples = [(image, mask) for mask in (image[:1], image[:1].flip(-1), torch.zeros(1, 8, 8))]
    text = pictures.draw_masks("Masks", DataLoader(samples, 2)).text
    sides = ("left", "right", "absent")
    assert " ".join(f"[object left, mask {side}]" for side in sides) in text
    assert image.sum() == 27
