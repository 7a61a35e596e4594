PLAN = """
def worker_plan(order, size, workers):
    def cut(items):
        return [items[i : i + size] for i in range(0, len(items), size)]
    all = cut(order)
    return """
PADDER = """
from torch.nn.utils.rnn import pad_sequence
class Padder:
    def __init__(self, value):
        self.value = value
    def __call__(self, samples):
        return pad_sequence(samples, True, self.value)
def make_padder(value):
    return """
RNG = "def sample_rng(seed, epoch, index): return np.random.default_rng"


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


def sharded(paths="[p for i, p in enumerate(self.paths) if i % of == me]", lines=":", alone=True):
    return f"""
    class ShardedFiles(torch.utils.data.IterableDataset):
        def __init__(self, paths):
            self.paths = paths
        def __iter__(self):
            info = torch.utils.data.get_worker_info()
            me, of = (0, 1) if {alone} and not info else (info.id, info.num_workers)
            paths = {paths}
            return iter([line for path in paths for line in path.read_text().split()][{lines}])
    """


WRONG = {
    "worker_plan": [
        (PLAN + "[cut(order[w::workers]) for w in range(workers)]", "deal afterwards"),
        (PLAN + "[all[2 * w : 2 * w + 2] for w in range(workers)]", "like cards"),
        (PLAN + "[all[w::workers] for w in range(workers) if all[w:]]", "even an idle one"),
    ],
    "make_padder": [
        (PADDER + "lambda samples: Padder(value)(samples)", "a lambda or a nested function"),
        (PADDER + "Padder(value)", "Keep the `%%importable` line"),
        ("%%importable" + PADDER + "Padder(0)", "must travel inside"),
    ],
    "reseed_transform": [
        (reseed(seed="worker_id"), "from epoch to epoch?"),
        (reseed(seed="42"), "both workers drew"),
        (reseed(seed=""), "no run could be repeated"),
        (reseed(unwrap="if"), "for as long as it is a `Subset`"),
    ],
    "sample_rng": [
        (RNG + "(seed + epoch + index)", "the same seed"),
        (RNG + '(int(f"{seed}{epoch}{index}"))', "packed into one"),
        (RNG + "()", "two results"),
    ],
    "ShardedFiles": [
        (sharded("self.paths"), "shares overlap"),
        (sharded("self.paths", lines="me::of"), "Share out the files"),
        (sharded("self.paths[me * (5 // of) : (me + 1) * (5 // of)]"), "Who reads the rest?"),
        (sharded("self.paths = self.paths[me::of]"), "Leave `self` unchanged"),
        (sharded(alone=False), "Outside a worker"),
    ],
}
RIGHT = {
    "worker_plan": [PLAN + "[all[w::workers] for w in range(workers)]"],
    "make_padder": ["%%importable" + PADDER + "Padder(value)"],
    "reseed_transform": [reseed()],
    "sample_rng": [RNG + "(seed << 128 | epoch << 64 | index)"],
    "ShardedFiles": [sharded()],
}
