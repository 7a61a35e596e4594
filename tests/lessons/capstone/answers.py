SCORING = "def scoring_loader(validation): return DataLoader(validation, "
SUBSET_ORDER = "[training.dataset.files[i][1] for i in training.indices]"
FILE_ORDER = "[training.dataset.files[i][1] for i in sorted(training.indices)]"
ALL_LABELS = "torch.tensor([label for _, label in training.dataset.files])"
BALANCING = "1 / labels.bincount()[labels]"
FOUR_OF_EACH = "((labels[:, None] == labels).tril().sum(1) <= 3).double()"
NORMALISED = "(np.array(Image.open(path)) / 255 - MEAN) / STD"
BILINEAR = "(32, 24), Image.Resampling.BILINEAR"
RESIZED = "np.array(Image.open(path).resize({}))"
BLUR = ".filter(ImageFilter.GaussianBlur(0.4))"
STORED = "self.rng = np.random.default_rng(seed)"


def balanced(
    labels=SUBSET_ORDER,
    weights=BALANCING,
    sampler="WeightedRandomSampler(weights, len(training))",
    loader="DataLoader(training, 16, sampler=sampler, **options)",
):
    return f"""
    def balanced_loader(training, **options):
        labels = torch.tensor({labels})
        weights = {weights}
        sampler = {sampler}
        return {loader}
    """


def by_class(arrange, more=""):
    return f"""
    import random
    class ByClass:
        def __init__(self, labels):
            self.groups = [[i for i, own in enumerate(labels) if own == c] for c in range(3)]
            self.size = len(labels)
        {more}
        def __iter__(self):
            classes = {arrange}(i % 3 for i in range(self.size))
            return (random.choice(self.groups[c]) for c in classes)
    def balanced_loader(training, **options):
        return DataLoader(training, 16, sampler=ByClass({SUBSET_ORDER}), **options)
    """


def photo(axes="permute(2, 0, 1)", pixels=NORMALISED, how='mode="bilinear", antialias=True'):
    return f"""
    def read_photo(path):
        x = torch.from_numpy({pixels})
        return interpolate(x.{axes}[None], (24, 32), {how})[0]
    """


def parts(
    plain="copy.copy(photos)",
    rest="set(range(len(photos))) - set(held_out)",
    transform="None",
    training="photos",
    first="pass",
):
    return f"""
    import copy
    def split_photos(photos, held_out):
        {first}
        plain = {plain}
        plain.transform = {transform}
        return Subset({training}, list({rest})), Subset(plain, held_out)
    """


TWO_PHOTOS = """
def split_photos(photos, held_out):
    rest = [file for index, file in enumerate(photos.files) if index not in held_out]
    kept = [photos.files[index] for index in held_out]
    return Photos(rest, photos.read, photos.transform), Photos(kept, photos.read)
"""


def jitter(once=STORED, each="rng = self.rng", reach=3, mirror="rng.random() < 0.5", end="moved"):
    return f"""
    class Jitter:
        def __init__(self, seed=0):
            {once}
        def __call__(self, image):
            {each}
            moved = image.flip(2) if {mirror} else image
            moved = moved.roll(rng.integers(-{reach}, {reach + 1}, size=2).tolist(), (1, 2))
            return {end}
    """


def small(pixels=None, end=""):
    return f"""
    from PIL import ImageFilter
    def read_small(path):
        return torch.from_numpy({pixels or RESIZED.format(BILINEAR)}).permute(2, 0, 1){end}
    """


def draft(opened="", size="(32, 24)", resize=f".resize({BILINEAR})", end=""):
    return f"""
    from PIL import ImageFilter
    def read_draft(path):
        photo = Image.open(path){opened}
        photo.draft("RGB", {size})
        return torch.from_numpy(np.array(photo{resize})).permute(2, 0, 1){end}
    """


def tuned(
    start="info.dataset.dataset.transform.rng = np.random.default_rng(info.seed)",
    labels=SUBSET_ORDER,
    weights=BALANCING,
    draws="len(training)",
    dataset="training",
    options="num_workers=2, persistent_workers=True",
    init="start",
):
    return f"""
    %%importable
    import functools, numpy as np, torch
    from torch.utils.data import DataLoader, WeightedRandomSampler
    from loaderlab.lessons.capstone import repairs
    def start(worker_id, given=None):
        info = torch.utils.data.get_worker_info()
        {start}
    def tuned_loader(training):
        labels = torch.tensor({labels})
        sampler = WeightedRandomSampler({weights}, {draws})
        return DataLoader({dataset}, 16, sampler=sampler, worker_init_fn={init}, {options})
    """


def reseeding(seed, owner="info.dataset.dataset.transform"):
    return f"{owner}.rng = np.random.default_rng({seed})"


SHUFFLED_TOO = reseeding("info.seed") + "; np.random.shuffle(info.dataset.indices)"
TWO_WORKERS = "num_workers=2, persistent_workers=True, "
DOUBLED = "lambda batch: [2 * part for part in torch.utils.data.default_collate(batch)]"

WRONG = {
    "scoring_loader": [
        (SCORING + "100, shuffle=True, drop_last=True)", "it served 100"),
        (SCORING + "50, drop_last=True)", "only hides the cause"),
        (SCORING + "50, sampler=[*range(len(validation)), 0])", "served twice"),
        (SCORING + "50, num_workers=2)", "Add no workers"),
        (SCORING + "batch_size=None)", "needs batches"),
        (SCORING + f"50, collate_fn={DOUBLED})", "must not change the data"),
        ("def scoring_loader(validation): return DataLoader(validation.dataset)", "not `valid"),
        ("def scoring_loader(validation): return validation", "asks for a `DataLoader`"),
    ],
    "balanced_loader": [
        ("balanced_loader = train_loader", "Does weight `i` belong"),
        (balanced(weights="1 / labels.bincount()"), "Each photo needs a weight"),
        (balanced(weights=FOUR_OF_EACH), "must have the same chance"),
        (balanced(weights="1 / (labels.bincount()[labels] + 1)"), "of the draws"),
        (balanced(weights=f"1 / {ALL_LABELS}.bincount()[labels]"), "of the draws"),
        (balanced(labels="[label for _, label in training]"), "decoded 60 of the photos"),
        (balanced(sampler="WeightedRandomSampler(weights, 100)"), "an epoch had 100 draws"),
        (balanced(sampler="WeightedRandomSampler(weights, len(labels), False)"), "came once"),
        (balanced(sampler="list(WeightedRandomSampler(weights, len(labels)))"), "Draw again"),
        (balanced(loader="DataLoader(training, 32, sampler=sampler, **options)"), "them at 16"),
        (balanced(loader="DataLoader(training, 16, sampler=sampler)"), "did not reach"),
        (balanced(loader="DataLoader(training, 16, False, sampler, None, 1)"), "It has workers"),
        (by_class("sorted"), "one class only"),
        (by_class("list", "def __len__(self): return 3"), "its `len` is 1"),
    ],
    "read_photo": [
        ("read_photo = read", "with its own pixel"),
        (photo("permute(2, 1, 0)"), "changed places"),
        (photo(pixels="np.array(Image.open(path)) / 255"), "No value is negative"),
        (photo(how='mode="bilinear"'), "as they were"),
        (photo(how='mode="bicubic", antialias=True'), "as they were"),
        (photo(pixels=NORMALISED + " + 0.01"), "as they were"),
    ],
    "split_photos": [
        ("split_photos = split", "without augmentation"),
        (parts("photos", transform="photos.transform"), "validation photos are augmented"),
        (parts(rest="range(len(photos))"), "Extra in it: 3"),
        (parts(rest="range(len(photos) - len(held_out))"), "not held out, once, and no other"),
        (parts("Photos(photos.files, repairs.read_photo)"), "the `read` of `photos`"),
        (parts(training="Photos(photos.files, photos.read, Augment())"), "a new transform"),
        (parts(first="held_out.sort()"), "was changed"),
        (parts(training="Subset(photos, range(len(photos)))"), "or a `Subset` of a `Photos`"),
        ("def split_photos(photos, held_out): return photos", "`(training, validation)`"),
    ],
    "Jitter": [
        ("Jitter = Augment", "How often is the generator seeded"),
        (jitter("self.rng = np.random.default_rng()"), "no run could be repeated"),
        (jitter("self.rng = np.random.default_rng(0)"), "Does the seed reach"),
        (jitter(STORED.replace("rng =", "own ="), "rng = self.own"), "`self.rng` does not exist"),
        (jitter(STORED + "; self.own = self.rng", "rng = self.own"), "all of its numbers"),
        (jitter(mirror="False"), "of the 98 moves"),
        (jitter(mirror="rng.random() < 0.4"), "and not half"),
        (jitter(reach=8), "up to 3 pixels"),
        (jitter(end="moved.float()"), "Keep the type"),
        (jitter(end="image.copy_(moved)"), "changed that image"),
    ],
    "read_small": [
        (small(RESIZED.format("(24, 32)")), "width, height"),
        (small(end=" / 255"), "torch.uint8"),
        (small(end=" + 3"), "Change nothing else"),
        (small(RESIZED.format("(32, 24)")), "Which filter"),
        (small(RESIZED.format("(32, 24), Image.Resampling.BOX")), "Which filter"),
        (small(RESIZED.format("(32, 24), Image.Resampling.NEAREST")), "a filter that averages"),
        (small(f"np.array(Image.open(path).resize({BILINEAR}){BLUR})"), "Change nothing else"),
        (
            small(f"np.array(Image.fromarray(np.array(Image.open(path))).resize({BILINEAR}))"),
            "full-size array",
        ),
    ],
    "read_draft": [
        (draft(opened='.convert("RGB")'), "decoded 640 pixels wide"),
        (draft(size="(320, 240)"), "decoded 320 pixels wide"),
        (draft(size="(photo.width // 8, photo.height // 8)"), "only 8 pixels wide"),
        (draft(size="(photo.width // 4, photo.height // 4)"), "at least as large as the result"),
        (draft(resize=""), "Resize every photo"),
        (draft(resize=".resize((32, 24))"), "Which filter"),
        (draft(resize=f".resize({BILINEAR}){BLUR}"), "Change nothing else"),
        (draft(end=" + 3"), "Change nothing else"),
    ],
    "tuned_loader": [
        (tuned(reseeding("info.seed", "info.dataset")), "Which object holds the generator"),
        (tuned(reseeding("worker_id")), "Use the worker's seed"),
        (tuned(reseeding("")), "no run could be repeated"),
        (tuned("info.dataset.dataset.transform = None"), "Keep the augmentation"),
        (tuned(options="num_workers=2"), "Keep the speed"),
        (tuned(options=TWO_WORKERS + "generator=torch.Generator()"), "Use the worker's seed"),
        (tuned(options=TWO_WORKERS + "in_order=False"), "no run could be repeated"),
        (tuned(weights="torch.ones(len(labels))"), "a small class weigh more"),
        (tuned(labels=FILE_ORDER), "Does weight `i` belong"),
        (tuned(dataset="training.dataset"), "`AttributeError"),
        (tuned(SHUFFLED_TOO), "of the draws"),
        (tuned(reseeding("abs(hash(f'worker {info.seed}'))")), "no run could be repeated"),
        (tuned(draws="16"), "an epoch had 16 draws"),
    ],
}

# The lesson uses `repairs`, so each of those must pass the check that the learner gets.
RIGHT = {name: [f"{name} = repairs.{name}"] for name in WRONG}
RIGHT["scoring_loader"] += [SCORING + "32, shuffle=True)", SCORING + "len(validation))"]
RIGHT["balanced_loader"] += [
    balanced(weights="1 / (labels[:, None] == labels).sum(1)"),
    balanced(labels="[CLASSES.index(path.parent.name) for path, _ in files_of(training)]"),
    by_class("list"),
]
RIGHT["read_photo"] += [photo("movedim(-1, 0).float()")]
RIGHT["split_photos"] += [
    parts("copy.deepcopy(photos)", training="copy.deepcopy(photos)"),
    parts("type(photos)(photos.files, photos.read, None)"),
    TWO_PHOTOS,
]
RIGHT["Jitter"] += [jitter(mirror="rng.integers(2)")]
RIGHT["read_small"] += [small(end=".contiguous()")]
RIGHT["read_draft"] += [draft(size="(128, 96)"), draft(size="(64, 48)")]
RIGHT["tuned_loader"] += [
    tuned(reseeding("torch.initial_seed()"), options="num_workers=4, persistent_workers=True"),
    tuned("info.dataset.dataset.transform = repairs.Jitter(info.seed)"),
    tuned(
        reseeding("[given, worker_id]"), init="functools.partial(start, given=torch.initial_seed())"
    ),
    tuned(
        reseeding("info.seed", "given"),
        init="functools.partial(start, given=training.dataset.transform)",
    ),
]


def changes(line, old, *new, reason):
    return {f"{line} => {line.replace(old, each)}": reason for each in new}


SCORING_LINE = "return DataLoader(validation, batch_size=100)"
SHRINK_LINE = "return interpolate(image[None], (24, 32), mode='bilinear', antialias=True)[0]"
REST_LINE = (
    "rest = [index for index in torch.randperm(len(photos)).tolist() if index not in held_out]"
)
PLAIN_LINE = "plain = Photos(photos.files, photos.read, transform=None)"
SHIFT_LINE = "down, right = self.rng.integers(-3, 4, size=2).tolist()"
MIRROR_LINE = "return image.flip(2) if self.rng.random() < 0.5 else image"
DRAFT_LINE = "photo.draft('RGB', (32, 24))"
TUNED_LINE = (
    "return repairs.balanced_loader(training, num_workers=2, persistent_workers=True, "
    "worker_init_fn=reseed)"
)

EQUIVALENT = {
    "scoring_loader": changes(SCORING_LINE, "100", "99", "101", reason="any batch size is right")
    | changes(SCORING_LINE, ", batch_size=100", "", reason="batches of one are right too"),
    "balanced_loader": changes(f"weights = {BALANCING}", "1", "2", reason="only ratios count"),
    "read_photo": changes(SHRINK_LINE, "[0]", "[-1]", reason="the batch has one image"),
    "split_photos": changes(PLAIN_LINE, ", transform=None", "", reason="that is the default")
    | changes(REST_LINE, ".tolist()", "", reason="tensors work as indices"),
    "Jitter": changes("def __init__(self, seed=0):", "0", "1", reason="any default seed is right")
    | changes(SHIFT_LINE, ".tolist()", "", reason="roll takes NumPy integers")
    | changes(MIRROR_LINE, "<", "<=", ">=", reason="it still mirrors half of the time"),
    "read_draft": changes(DRAFT_LINE, "RGB", "RGBx", reason="Pillow ignores an unknown mode")
    | changes(DRAFT_LINE, "32", "31", "33", reason="a camera photo still decodes at 1/8")
    | changes(DRAFT_LINE, "24", "23", "25", reason="a camera photo still decodes at 1/8"),
    "tuned_loader": changes(TUNED_LINE, "2", "3", reason="the task allows more workers"),
}
