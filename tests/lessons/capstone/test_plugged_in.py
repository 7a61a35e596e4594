"""The learner's copy runs to its end with right answers that are unlike the solutions."""

import re

import pytest
from lesson_files import ROOT, learner_cells, tags, verdict
from lesson_runs import run, shown
from nbformat.v4 import new_code_cell

SORTED = {
    "scoring_loader": """
def scoring_loader(validation):
    return DataLoader(validation, batch_size=len(validation), shuffle=True)
""",
    "balanced_loader": """
class InTurn:
    '''One photo of each class in turn, as NumPy integers. It has no length.'''
    def __init__(self, labels):
        self.size = len(labels)
        self.groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    def __iter__(self):
        rng = np.random.default_rng(int(torch.randint(2**31, ())))
        return (rng.choice(self.groups[i % len(self.groups)]) for i in range(self.size))
def balanced_loader(training, **options):
    labels = np.array([label for _, label in training.dataset.files])[training.indices]
    return DataLoader(training, 16, sampler=InTurn(labels), **options)
""",
    "read_photo": """
def read_photo(path):
    with path.open("rb") as file:
        pixels = (np.array(Image.open(file)) / 255 - MEAN) / STD
    image = torch.tensor(pixels.transpose(2, 0, 1), dtype=torch.float32)
    return interpolate(image[None], (24, 32), mode="bilinear", antialias=True)[0]
""",
    "split_photos": """
def split_photos(photos, held_out):
    rest = np.setdiff1d(np.arange(len(photos)), held_out)
    plain = type(photos)(photos.files, photos.read, None)
    return [Subset(photos, rest), Subset(plain, tuple(reversed(held_out)))]
""",
    "Jitter": """%%importable
class Jitter:
    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
    def __call__(self, image):
        image = image.flip(-1) if self.rng.integers(2) else image
        for axis in (-2, -1):
            image = image.roll(int(self.rng.choice(7)) - 3, axis)
        return image
""",
    "read_small": """
def read_small(path):
    small = Image.open(str(path)).convert("RGB").resize((32, 24), Image.BILINEAR)
    return torch.stack([torch.tensor(np.array(band)) for band in small.split()])
""",
    "read_draft": """%%importable
def read_draft(path):
    with Image.open(path) as photo:
        photo.draft(None, (128, 96))
        return torch.tensor(np.array(photo.resize((32, 24), Image.BILINEAR))).movedim(2, 0)
""",
    "tuned_loader": """%%importable
from loaderlab.lessons.capstone import repairs
def new_transform(worker_id):
    photos = torch.utils.data.get_worker_info().dataset.dataset
    photos.transform = type(photos.transform)(torch.initial_seed())
def tuned_loader(training):
    options = {"num_workers": 3, "persistent_workers": True, "prefetch_factor": 1}
    return repairs.balanced_loader(training, worker_init_fn=new_transform, **options)
""",
}

TWO_PHOTOS = {
    "scoring_loader": """
def scoring_loader(validation):
    return DataLoader(validation, batch_sampler=torch.arange(len(validation)).split(7))
""",
    "balanced_loader": """%%importable
from collections import Counter
class Batches:
    '''Whole batches, as tensors.'''
    def __init__(self, weights):
        self.weights = torch.tensor(weights)
    def __len__(self):
        return -(-len(self.weights) // 16)
    def __iter__(self):
        yield from self.weights.multinomial(len(self.weights), replacement=True).split(16)
def balanced_loader(training, **options):
    labels = [training.dataset.files[index][1] for index in training.indices]
    sizes = Counter(labels)
    return DataLoader(training, batch_sampler=Batches([1 / sizes[y] for y in labels]), **options)
""",
    "read_photo": """
def read_photo(path):
    image = torch.tensor(np.array(Image.open(str(path)))).permute(2, 0, 1).double()
    small = interpolate(image[None], (24, 32), mode="bilinear", antialias=True)[0] / 255
    return (small - torch.tensor(MEAN)[:, None, None]) / torch.tensor(STD)[:, None, None]
""",
    "split_photos": """
import copy
def split_photos(photos, held_out):
    kept = [photos.files[index] for index in held_out]
    rest = [file for index, file in enumerate(photos.files) if index not in set(held_out)]
    transform = copy.deepcopy(photos.transform)
    return Photos(rest[::-1], photos.read, transform), Photos(kept, photos.read)
""",
    "Jitter": """%%importable
class Jitter:
    def __init__(self, seed=1):
        self.rng = np.random.default_rng(seed)
    def __call__(self, image):
        mirrored, down, right = np.unravel_index(self.rng.integers(98), (2, 7, 7))
        rows, columns = (torch.arange(24) + down - 3) % 24, (torch.arange(32) + right - 3) % 32
        return image[:, rows][:, :, columns.flip(0) if mirrored else columns]
""",
    "read_small": """
def read_small(path):
    small = Image.open(path).resize((32, 24), resample=Image.Resampling.BILINEAR)
    flat = torch.frombuffer(bytearray(small.tobytes()), dtype=torch.uint8)
    return flat.view(24, 32, 3).permute(2, 0, 1)
""",
    "read_draft": """%%importable
def read_draft(path):
    photo = Image.open(path)
    if photo.format == "JPEG":
        photo.draft("RGB", (64, 48))
    return torch.from_numpy(np.array(photo.resize((32, 24), Image.BILINEAR)).transpose(2, 0, 1))
""",
    "tuned_loader": """%%importable
from functools import partial
def reseed(transform, seed, worker_id):
    transform.rng = np.random.default_rng([seed, worker_id])
def tuned_loader(training):
    start = partial(reseed, training.dataset.transform, torch.initial_seed())
    return balanced_loader(training, num_workers=2, persistent_workers=True, worker_init_fn=start)
""",
}

# The end of a cell's code, and what the cell must show with any right answers.
EXPECTED = {
    "fair.loaders(files, held_out)[1])": r"(?s)(50 of 50 +1\.0.*){3}",
    "balanced.loaders(files, held_out)[0])": r"(?s)(#+ (7[5-9]|[89]\d|1[012]\d) .*){3}12 of 12",
    "first_problem(balanced)": "no fault and no risk",
    "read_red_image(balanced.read)": "'red': 84",
    "read_red_image(unscrambled.read)": "{'red': 255, 'green': 0, 'blue': 0}",
    "count_augmented(unscrambled)": r"training +0 of 20.*\s+validation +0 of 20",
    "count_augmented(separate)": r"training +20 of 20.*\s+validation +0 of 20",
    "first_problem(separate)": "risk: rng-repeats-each-epoch",
    "first_problem(repaired)": "no fault and no risk",
    'retrain("+ a new move each time", repaired)': r"a new move each time +#+ (8[5-9]|9\d|100)%",
    "explore_lineup(parts)": "read 6 times",
    "within=10))": r"half a level: +True\s+.*False",
    "within=4))": r"(?s)camera photos are within one level: True.*four levels: +True",
    "first_problem(persistent)": "fault: rng-shared-by-workers",
    "first_problem(tuned)": "no fault and no risk",
}


def plugged_in(lesson, answers):
    """Each answer in place of its stub, and `repairs.` deleted wherever the lesson has it."""
    cells = learner_cells(lesson)
    cells = [cell for cell in cells if cell.cell_type == "code"]
    for position, cell in enumerate(cells):
        if "exercise" in tags(cell):
            name = re.fullmatch(r'check\("(\w+)"\)', cells[position + 1].source)[1]
            cells[position] = new_code_cell(answers[name].strip())
        else:
            cell.source = cell.source.replace("repairs.", "")
    return cells


@pytest.mark.deep
@pytest.mark.parametrize(
    "lesson", [ROOT / "notebooks/11_capstone.ipynb"], ids=lambda path: path.stem
)
@pytest.mark.parametrize("answers", [SORTED, TWO_PHOTOS], ids=["sorted", "two_photos"])
def test_the_lesson_shows_the_same_story(lesson, answers):
    cells = plugged_in(lesson, answers)
    run(cells)

    verdicts = [verdict(cell) for cell in cells if "check" in tags(cell)]
    assert [found["status"] for found in verdicts] == ["passed"] * len(answers), verdicts
    assert not any("%%importable" in found["message"] for found in verdicts)
    for ending, pattern in EXPECTED.items():
        [cell] = [cell for cell in cells if cell.source.endswith(ending)]
        assert re.search(pattern, shown(cell)), f"{ending}\n{shown(cell)}"
    [last] = [shown(cell) for cell in cells if "+ all four speed-ups" in cell.source]
    assert re.search(r"all four speed-ups +#+ (8[5-9]|9\d|100)%", last), last
