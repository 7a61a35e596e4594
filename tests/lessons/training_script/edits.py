from lesson_files import Edit

LOOK = "training, validation = mended_loaders(augment=random_flip)"
FLIP_TOGETHER = """
def together(image, mask):
    return (image.flip(-1), mask.flip(-1)) if torch.rand(()) < 0.5 else (image, mask)
"""
THROUGHPUT = "for photos in (Photos(ROOT), QuickPhotos(ROOT)):"
TUNE = """
from loaderlab import tune
display(tune(DataLoader(QuickPhotos(ROOT), 4), step=0.005))
"""

INVITED = [
    Edit(THROUGHPUT, TUNE + THROUGHPUT, "num_workers="),
    Edit("threading.Lock()", "threading.RLock()", "ran without an error", "in repair", then=1),
    Edit(
        LOOK,
        FLIP_TOGETHER + LOOK.replace("random_flip", "together"),
        "object left, mask left",
        hides="object left, mask right|object right, mask left",
    ),
]


def numbers(workers, batch_size, photos, seed):
    return [
        (r"(count_threads, num_workers=)1", rf"\g<1>{workers}"),
        (r"(\]|training|validation|photos|many|few), [48]\b", rf"\1, {batch_size}"),
        (r"photos_with_masks\(32\)", f"photos_with_masks({photos})"),
        (r"manual_seed\(0\)", f"manual_seed({seed})"),
    ]


NUMBERS = {"smaller": numbers(0, 1, 8, 3), "larger": numbers(3, 5, 45, 99)}
