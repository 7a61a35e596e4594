SCORING = "def scoring_loader(validation): return DataLoader(validation, "
SUBSET_ORDER = "[training.dataset.files[i][1] for i in training.indices]"
NORMALISED = "(np.array(Image.open(path)) / 255 - MEAN) / STD"
RESIZED = "np.array(Image.open(path).resize({}))"


def balanced(labels=SUBSET_ORDER, weights="labels.bincount()[labels]", draws="len(training)"):
    return f"""
    def balanced_loader(training):
        labels = torch.tensor({labels})
        return DataLoader(training, 16, sampler=WeightedRandomSampler(1 / {weights}, {draws}))
    """


def photo(axes, pixels=NORMALISED):
    return f"""
    def read_photo(path):
        x = torch.from_numpy({pixels})
        return interpolate(x.{axes}[None], (24, 32), mode="bilinear", antialias=True)[0]
    """


def parts(plain, rest="set(range(len(photos))) - set(held_out)", transform="None"):
    return f"""
    import copy
    def split_photos(photos, held_out):
        plain = {plain}
        plain.transform = {transform}
        return Subset(photos, list({rest})), Subset(plain, held_out)
    """


def jitter(once="pass", each="rng = self.rng", reach=3, mirror="rng.random() < 0.5"):
    return f"""
    class Jitter:
        def __init__(self, seed=0):
            self.seed = seed
            {once}
        def __call__(self, image):
            {each}
            image = image.flip(2) if {mirror} else image
            return image.roll(rng.integers(-{reach}, {reach + 1}, size=2).tolist(), (1, 2))
    """


def small(pixels, end=""):
    return f"def read_small(path): return torch.from_numpy({pixels}).permute(2, 0, 1){end}"


def draft(opened="", size="(32, 24)", resize=".resize((32, 24))"):
    return f"""
    def read_draft(path):
        photo = Image.open(path){opened}
        photo.draft("RGB", {size})
        return torch.from_numpy(np.array(photo{resize})).permute(2, 0, 1)
    """


def tuned(owner="dataset.dataset.transform", seed="torch.initial_seed()", workers=2, kept=True):
    return f"""
    %%importable
    import numpy as np, torch
    from loaderlab.lessons.capstone import repairs
    def start(worker_id):
        torch.utils.data.get_worker_info().{owner}.rng = np.random.default_rng({seed})
    def tuned_loader(training):
        return repairs.balanced_loader(
            training, num_workers={workers}, persistent_workers={kept}, worker_init_fn=start
        )
    """


STORED = "self.rng = np.random.default_rng(seed)"

WRONG = {
    "scoring_loader": [
        (SCORING + "100, shuffle=True, drop_last=True)", "it served 100"),
        (SCORING + "50, drop_last=True)", "only hides the cause"),
        (SCORING + "50, sampler=[*range(len(validation)), 0])", "served twice"),
        ("def scoring_loader(validation): return validation", "Return a `DataLoader`"),
    ],
    "balanced_loader": [
        ("balanced_loader = train_loader", "Does weight `i` belong"),
        (balanced(weights="labels.bincount()"), "Each photo needs a weight"),
        (balanced(labels="[label for _, label in training]"), "decoded every photo"),
        (balanced(draws="100"), "Keep it at 300"),
    ],
    "read_photo": [
        ("read_photo = read", "with its own pixel"),
        (photo("permute(2, 1, 0)"), "changed places"),
        (photo("permute(2, 0, 1)", "np.array(Image.open(path)) / 255"), "Keep the normalising"),
    ],
    "split_photos": [
        ("split_photos = split", "without augmentation"),
        (parts("photos", transform="photos.transform"), "validation photos are augmented"),
        (parts("copy.copy(photos)", rest="range(len(photos))"), "not held out, and no other"),
    ],
    "Jitter": [
        ("Jitter = Augment", "How often is the generator seeded"),
        (jitter(each="rng = np.random.default_rng()"), "no run could be repeated"),
        (jitter(STORED, mirror="False"), "of the 98 moves"),
        (jitter(STORED, reach=8), "up to 3 pixels"),
    ],
    "read_small": [
        (small(RESIZED.format("(24, 32)")), "width, height"),
        (small(RESIZED.format("(32, 24)"), " / 255"), "torch.uint8"),
        (small(RESIZED.format("(32, 24), Image.Resampling.NEAREST")), "a filter that averages"),
        (
            small("np.array(Image.fromarray(np.array(Image.open(path))).resize((32, 24)))"),
            "full-size array",
        ),
    ],
    "read_draft": [
        (draft(opened='.convert("RGB")'), "decoded 640 pixels wide"),
        (draft(size="(320, 240)"), "decoded 320 pixels wide"),
        (draft(resize=""), "(3, 60, 80)"),
    ],
    "tuned_loader": [
        (tuned(owner="dataset"), "Which object holds the generator"),
        (tuned(seed="worker_id"), "Use the worker's seed"),
        (tuned(seed=""), "no run could be repeated"),
        (tuned(kept=False), "Keep the speed"),
    ],
}

# The lesson plugs in `repairs`, so each of those must pass the check that the learner faces.
RIGHT = {name: [f"{name} = repairs.{name}"] for name in WRONG}
RIGHT["scoring_loader"] += [SCORING + "32, shuffle=True)"]
RIGHT["balanced_loader"] += [balanced(weights="(labels[:, None] == labels).sum(1)")]
RIGHT["read_photo"] += [photo("movedim(-1, 0).float()")]
RIGHT["split_photos"] += [parts("copy.deepcopy(photos)")]
RIGHT["Jitter"] += [jitter(each="rng = np.random.default_rng(int(torch.randint(2**31, ())))")]
RIGHT["read_small"] += [small(RESIZED.format("(32, 24), Image.Resampling.BOX"))]
RIGHT["read_draft"] += [draft(size="(128, 96)")]
RIGHT["tuned_loader"] += [tuned(workers=4)]
