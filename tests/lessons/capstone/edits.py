from lesson_files import Edit

STREAM = """
class Grey(torch.utils.data.IterableDataset):
    def __iter__(self):
        return ((torch.full((1, 8, 8), n / 10), n % 2) for n in range(10))
MY_LOADER = DataLoader(Grey(), batch_size=4)
"""
TWICE_THE_SIZE = """
def draft_twice(path):
    with Image.open(path) as photo:
        photo.draft("RGB", (64, 48))
        small = photo.resize((32, 24), Image.Resampling.BILINEAR)
    return torch.from_numpy(np.array(small)).permute(2, 0, 1)
print("twice the size:", agrees(draft_twice, small_paths, within=1))
print("camera photos"""
RANK = """
pairs = [(torch.full((3, 8, 8), n / 12), n % 2) for n in range(12)]
sampler = torch.utils.data.DistributedSampler(pairs, num_replicas=2, rank=0)
MY_LOADER = DataLoader(pairs, batch_size=4, sampler=sampler)
examine = partial(examine, before_epoch=lambda loader, epoch: loader.sampler.set_epoch(epoch))
"""

# test_plugged_in.py makes the edit that the text invites most: it deletes `repairs.`.
INVITED = [
    Edit(
        '{"as inherited, fairly scored": validate(first_model, fair)}',
        '{"as inherited, fairly scored": validate(first_model, inherited)}',
        shows=r"\d+% +\d+% +not scored",
        hides="nan",
    ),
    Edit(
        'print("the largest weight is at positions", heaviest)',
        "print(training.dataset.indices[:10])",
        shows=r"\[(\d+, ){9}\d+\]",
    ),
    Edit('print("camera photos', TWICE_THE_SIZE, shows="twice the size: True"),
    Edit(
        "first_problem(persistent)",
        "diagnose(persistent.loaders(files, held_out)[0], seconds=60)",
        shows=r"rng-shared-by-workers at dataset\.dataset\.transform\.rng",
    ),
    Edit(
        "survey(MY_FOLDER or folder)",
        "survey(folder, limit=3)",
        shows="8 more images were left out",
    ),
    Edit(
        "MY_FOLDER = None",
        'MY_FOLDER = str(folder / "square")',
        shows=r"(?s)3 readable images in 1 class.*\(3, 3, 48, 64\).*persistent workers",
        then=3,
    ),
    Edit(
        "MY_LOADER = None",
        "MY_LOADER = DataLoader([[1, 2], [3]], batch_size=2)",
        shows="FAULT collate-fails",
        hides="Where the loop",
    ),
    Edit("size=(64, 48))", "size=64)", shows=r"size is \(width, height\)"),
    Edit("MY_LOADER = None", STREAM, shows="3 batches in 1 epoch"),
    Edit("MY_LOADER = None", RANK, shows="2 batches in 1 epoch", hides="order-repeats"),
]

NUMBERS = {
    "smaller": [
        (r"epochs=12", "epochs=1"),
        (r"batch_size=16", "batch_size=5"),
        (r"batch_size=100", "batch_size=7"),
        (r"batch_size=8", "batch_size=1"),
        (r'(num_workers=|"num_workers": )2', r"\g<1>1"),
        (r"(manual_seed\(|seed=)0", r"\g<1>3"),
        (r"files\[::7\]", "files[::25]"),
        (r"\[:20\]", "[:1]"),
    ],
    "larger": [
        (r"epochs=12", "epochs=2"),
        (r"batch_size=16", "batch_size=64"),
        (r"batch_size=100", "batch_size=200"),  # the inherited validation loader serves nothing
        (r"batch_size=8", "batch_size=32"),
        (r'(num_workers=|"num_workers": )2', r"\g<1>4"),
        (r"(manual_seed\(|seed=)0", r"\g<1>12345"),
        (r"files\[::7\]", "files[::5]"),
        (r"\[:20\]", "[:200]"),
    ],
}
