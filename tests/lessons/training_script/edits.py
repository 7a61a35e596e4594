from lesson_files import Edit

SECTION_6 = "mended, held_out = mended_loaders(augment=random_flip)"
FLIP_TOGETHER = """
def together(image, mask):
    return (image.flip(-1), mask.flip(-1)) if torch.rand(()) < 0.5 else (image, mask)
"""

INVITED = [
    Edit('draw_waits({"before": before, "after": after})', "run", "12 batches in 2 epochs"),
    Edit("threading.Lock()", "threading.RLock()", "Nothing hangs", then=1),
    Edit(
        ", worker_init_fn=stack_on_signal",
        "",
        r"(?s)the loop, in library code.*a worker, in your own code.*into one file",
        then=1,
    ),
    Edit("[os.listdir(ROOT / folder)", "[sorted(os.listdir(ROOT / folder))", "Nothing"),
    Edit(
        SECTION_6,
        FLIP_TOGETHER + SECTION_6.replace("random_flip", "together"),
        r"section 6: +\[\]",
        hides="object left, mask right|object right, mask left",
        then=3,
    ),
    Edit(
        '"labels": ids.clone()',
        '"labels": ids.masked_fill(mask == 0, -100)',
        "0 of the 16 counted labels",
        hides="padding-in-labels",
        then=1,
    ),
    Edit(
        '"labels": ids.clone()',
        '"labels": ids.masked_fill(mask == 0, -100)',
        r"padding: loss 3\.05, on real tokens 3\.05",
        then=2,
    ),
    Edit('"num_workers": 2', '"num_workers": 0', "no worker", hides="worker 0"),
]


def numbers(workers, batch_size, photos, seed):
    return [
        (r'(num_workers(=|": ))2', rf"\g<1>{workers}"),
        (r"(\]|training|validation|photos|many|few), [48]\b", rf"\1, {batch_size}"),
        (r"batch_size=2", f"batch_size={batch_size}"),
        (r"photos_with_masks\(32\)", f"photos_with_masks({photos})"),
        (r"manual_seed\(0\)", f"manual_seed({seed})"),
    ]


NUMBERS = {"smaller": numbers(0, 1, 8, 3), "larger": numbers(3, 5, 45, 99)}
