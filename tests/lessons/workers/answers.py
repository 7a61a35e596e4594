PADDER = """
from torch.nn.utils.rnn import pad_sequence
class Padder:
    def __init__(self, value):
        self.value = value
    def __call__(self, samples):
        return pad_sequence(samples, True, self.value)
def make_padder(value):
    return """
RNG = "import numpy as np\ndef sample_rng(seed, epoch, index): return np.random.default_rng"


def shortened(
    make="torch.tensor([limit]).share_memory_()",
    change="self.limit[0] = limit",
    owner="self",
    options="num_workers=2, persistent_workers=True",
):
    return f"""
    %%importable
    import multiprocessing, torch
    class Shortened:
        def __init__(self, texts, limit):
            self.texts = texts
            {owner}.limit = {make}
        def set_limit(self, limit):
            {change}
        def __len__(self):
            return len(self.texts)
        def __getitem__(self, index):
            return self.texts[index][: int(self.limit[0])]
    def shortened_loader(texts, limit, batch_size):
        return torch.utils.data.DataLoader(Shortened(texts, limit), batch_size, {options})
    """


def reseed(seed="torch.initial_seed()", unwrap="while"):
    return f"""
    %%importable
    import numpy as np, torch
    def reseed_transform(worker_id):
        dataset = torch.utils.data.get_worker_info().dataset
        {unwrap} hasattr(dataset, "dataset"):
            dataset = dataset.dataset
        dataset.transform.rng = np.random.default_rng({seed})
    """


def sharded(
    paths="[p for i, p in enumerate(self.paths) if i % of == me]",
    read="map(bytes.decode, path.read_bytes().splitlines())",
    lines=":",
    alone=True,
):
    return f"""
    %%importable
    import os, numpy as np, torch
    class ShardedFiles(torch.utils.data.IterableDataset):
        def __init__(self, paths):
            self.paths = paths
        def __iter__(self):
            info = torch.utils.data.get_worker_info()
            me, of = (0, 1) if {alone} and not info else (info.id, info.num_workers)
            paths = {paths}
            return iter([line for path in paths for line in {read}][{lines}])
    """


WRONG = {
    "shortened_loader": [
        (shortened(make="[limit]"), "the same memory"),
        (shortened(change="self.limit = torch.tensor([limit]).share_memory_()"), "the same memory"),
        (shortened(owner="Shortened"), "shortened_loader(texts, 4, 3)"),
        (shortened(options="num_workers=2"), "two persistent workers"),
    ],
    "make_padder": [
        (PADDER + "lambda samples: Padder(value)(samples)", "a lambda or a nested function"),
        (PADDER + "Padder(value)", "Keep the `%%importable` line"),
        ("%%importable" + PADDER + "Padder(0)", "stored inside"),
        ("%%importable" + PADDER + "Padder(int(value))", "stored inside"),
        ("%%importable" + PADDER.replace("True", "False") + "Padder(value)", "one row"),
        (
            "%%importable" + PADDER.replace("self.value)", "self.value).float()") + "Padder(value)",
            "Keep the samples'",
        ),
    ],
    "reseed_transform": [
        (reseed(seed="worker_id"), "from epoch to epoch?"),
        (reseed(seed="42"), "two workers drew"),
        (reseed(seed="torch.initial_seed() - worker_id"), "two workers drew"),
        (reseed(seed="abs(hash(str(torch.initial_seed())))"), "no run could be repeated"),
        (reseed(unwrap="if"), "for as long as it is a `Subset`"),
        (reseed().replace("transform.rng", "rng"), "two workers drew"),
        (reseed(seed="worker_id").replace("default_rng", "RandomState"), "np.random.Generator"),
        (reseed().replace("%%importable", ""), "Keep the `%%importable` line"),
    ],
    "sample_rng": [
        (RNG + "(seed + epoch + index)", "the same seed"),
        (RNG + '(int(f"{seed}{epoch}{index}"))', "packed into one"),
        (RNG + "(seed * 1_000_003**2 + epoch * 1_000_003 + index)", "packed into one"),
        (RNG + "(seed * 10**18 + epoch * 10**9 + index)", "packed into one"),
        (RNG + "([seed, epoch * 10**7 + index])", "packed into one"),
        (RNG + "()", "two results"),
        (RNG + "([seed, epoch, index, torch.initial_seed()])", "in a worker"),
        (RNG + '(abs(hash(f"{seed} {epoch} {index}")))', "each time Python starts"),
        (RNG + "([seed, epoch, index]).random()", "a NumPy generator"),
    ],
    "ShardedFiles": [
        (sharded("self.paths"), "shares overlap"),
        (sharded("self.paths", lines="me::of"), "its own files"),
        (sharded("self.paths[me * (5 // of) : (me + 1) * (5 // of)]"), "Who reads the rest?"),
        (sharded("self.paths = self.paths[me::of]"), "Leave `self` unchanged"),
        (sharded("[] if me else self.paths"), "more evenly"),
        (sharded("[p for p in self.paths if p.read_text('utf-8')][me::of]"), "open only those"),
        (
            sharded(read="map(str.strip, map(bytes.decode, path.read_bytes().splitlines()))"),
            "only its line",
        ),
        (sharded(read="path.read_text('utf-8').split('\\n')"), "every line once"),
        (sharded(read="path.read_text('utf-8').strip().split('\\n')"), "every line once"),
        (sharded(read="path.read_text('utf-8').removesuffix('\\n').split('\\n')"), "hold `['']`"),
        (sharded(read="[x.rstrip('\\n') for x in map(bytes.decode, open(path, 'rb'))]"), "Windows"),
        (
            sharded(read="dict.fromkeys(map(bytes.decode, path.read_bytes().splitlines()))"),
            "every line once",
        ),
        (sharded(alone=False), "Outside a worker"),
    ],
}
RIGHT = {
    "shortened_loader": [shortened(), shortened(make="multiprocessing.Array('i', [limit])")],
    "make_padder": ["%%importable" + PADDER + "Padder(value)"],
    "reseed_transform": [
        reseed(seed="torch.initial_seed() % 2**32"),
        reseed(seed="np.random.randint(2**31)"),
    ],
    "sample_rng": [
        RNG + "(seed << 128 | epoch << 64 | index)",
        RNG + "([seed, epoch * (10**9 + 1) + index])",
        RNG + "(np.random.SeedSequence(seed, spawn_key=(epoch, index)))",
        RNG + "(np.random.Philox(key=seed, counter=[0, 0, epoch, index]))",
        RNG + '(list(f"{seed} {epoch} {index}".encode()))',
    ],
    "ShardedFiles": [
        sharded(),
        sharded("self.paths[::-1][me::of]"),
        sharded("np.array_split(self.paths, of)[me]"),
        sharded("sorted(self.paths, key=os.path.getsize)[me::of]"),
    ],
}
EQUIVALENT = {
    "ShardedFiles": {
        "with open(path, encoding='utf-8') as file: => with open(path) as file:": (
            "The same where UTF-8 is the default encoding, as on the machines that run this."
        ),
    },
}
