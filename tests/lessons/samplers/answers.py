def split(
    training="sampler=SubsetRandomSampler(rest)", validation="sampler=held_out", first="pass"
):
    return f"""
    def split_loaders(dataset, held_out, size):
        rest = [i for i in range(len(dataset)) if i not in held_out]
        {first}
        return DataLoader(dataset, size, {training}), DataLoader(dataset, size, {validation})
    """


def chunks(
    starts="range(0, n, size)",
    stop="min(s + size, n)",
    length="len(self.all)",
    order="np.random.permutation(n)",
):
    return f"""
    class ShuffledChunks:
        def __init__(self, n, size):
            self.all = [range(s, {stop}) for s in {starts}]
        def __len__(self):
            return {length}
        def __iter__(self):
            n = len(self.all)
            return (self.all[i] for i in {order})
    """


def start(then):
    return f"""
    def start_epoch(loader, epoch):
        sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
        {then}
    """


def balance(weights="[1 / sizes[c] for c in labels]", sampler="weighted"):
    return f"""
    import collections
    def equal_classes_loader(dataset, labels, size):
        sizes = collections.Counter(labels)
        weights = {weights}
        weighted = WeightedRandomSampler(weights, len(labels))
        return DataLoader(dataset, size, sampler={sampler})
    """


def share(sampler):
    return f"""
    def unpadded_loader(dataset, size, rank, ranks):
        n = len(dataset)
        return DataLoader(dataset, size, sampler={sampler})
    """


BY_VALUE = """
def split_loaders(dataset, held_out, size):
    held = [dataset[i] for i in held_out]
    return DataLoader([x for x in dataset if x not in held], size, True), DataLoader(held, size)
"""

WRONG = {
    "split_loaders": [
        (split(training="shuffle=True"), "Those are held out"),
        (split(training="sampler=rest"), "Which sampler reshuffles?"),
        (split(training="sampler=rest, shuffle=True"), "one or the other"),
        (split(validation="sampler=sorted(held_out)"), "Keep the order given"),
        (split(validation="sampler=SequentialSampler(held_out)"), "only at the length"),
        (split(training="sampler=RandomSampler(rest)"), "only at the length"),
        (split(first="size = 1"), "get `batch_size`?"),
        (split(first="size = 4"), "get `batch_size`?"),
        (split(first="size = 1000"), "get `batch_size`?"),
        (split(first="dataset = range(len(dataset))"), "in place of the dataset"),
        (split(first="rest, held_out = held_out, rest"), "Return training first"),
        (split(first="return DataLoader(dataset)"), "`(training, validation)`"),
        (split(training="sampler=SubsetRandomSampler(rest), drop_last=True"), "exactly once"),
        (split(validation="sampler=iter(held_out)"), "this is the second"),
        (BY_VALUE, "Split by index"),
    ],
    "ShuffledChunks": [
        (chunks(starts="range(0, n - size + 1, size)"), "last, shorter batch"),
        (chunks(stop="s + size"), "Where must the last chunk stop?"),
        (chunks(length="sum(map(len, self.all))"), "its `len` says 9"),
        (chunks(order="range(n)"), "When is the order drawn?"),
        (chunks(order="np.random.default_rng(0).permutation(n)"), "the same seed?"),
        (chunks(order="np.roll(np.arange(n), np.random.randint(99))"), "had 11 orders"),
        (
            chunks(order="[*np.random.permutation(n - 1 if n else 0), n - 1][:n]"),
            "never came first",
        ),
        (chunks(starts="range(0, n + 1, size)"), "an empty batch"),
        (chunks(length="len(self.all) / 1"), "must return an `int`"),
    ],
    "equal_classes_loader": [
        (balance("[1 / n for n in sizes.values()]"), "one weight for each sample"),
        (balance("[sizes[c] for c in labels]"), "add up to?"),
        (balance("[1 - sizes[c] / len(labels) for c in labels]"), "add up to?"),
        (balance("1 / np.bincount(labels)[labels]"), "a list of names"),
        (balance("[i % 2 / sizes[c] for i, c in enumerate(labels)]"), "prefers some samples"),
        (balance(sampler="list(weighted)"), "again in each epoch"),
        (balance(sampler="WeightedRandomSampler(weights, len(labels), False)"), "with replacement"),
        (balance(sampler="WeightedRandomSampler(weights, size)"), "Every epoch needs"),
    ],
    "unpadded_loader": [
        (share("DistributedSampler(dataset, ranks, rank)"), "counted twice"),
        (share("range(rank * (n // ranks), (rank + 1) * (n // ranks))"), "Who takes the rest?"),
        (share("torch.randperm(n)[rank::ranks].tolist()"), "an order of its own"),
        (share("range(n) if rank == 0 else []"), "Spread the remainder"),
        (share("range(rank, n + 1, ranks)"), "IndexError"),
        (share("iter(range(rank, n, ranks))"), "start again"),
    ],
    "start_epoch": [
        ("def start_epoch(loader, e): loader.sampler.set_epoch(e)", "not the sampler in use"),
        ("def start_epoch(loader, e): loader.sampler.epoch = e", "at epoch 0"),
        ("def start_epoch(loader, e): loader.batch_sampler.sampler.set_epoch(e)", "is `None`"),
        (start(then="sampler.set_epoch(epoch)"), "Check that an attribute exists"),
        (start(then="sampler.epoch = epoch"), "changed the sampler"),
        (start(then="if epoch: sampler.set_epoch(epoch)"), "at epoch 1"),
    ],
}
RIGHT = {
    "split_loaders": [
        split(validation="sampler=tuple(held_out)"),
        """
        def split_loaders(dataset, held_out, size):
            rest = np.setdiff1d(np.arange(len(dataset)), held_out).astype(int)
            parts = (torch.utils.data.Subset(dataset, part) for part in (rest, held_out))
            return [DataLoader(part, size, shuffle) for part, shuffle in zip(parts, (True, False))]
        """,
    ],
    "ShuffledChunks": [
        chunks(),
        chunks(order="RandomSampler(self.all)"),
        chunks(order="np.random.default_rng().permutation(n)"),
        chunks().replace("range(s,", "torch.arange(s,"),
    ],
    "equal_classes_loader": [
        balance("[len(labels) / sizes[c] for c in labels]"),
        balance("(lambda _, at, n: 1 / n[at])(*np.unique(labels, False, True, True))"),
    ],
    "unpadded_loader": [
        share("torch.arange(n).tensor_split(ranks)[rank]"),
        share("np.array_split(np.arange(n), ranks)[rank]"),
        share("SubsetRandomSampler(range(rank, n, ranks))"),
    ],
    "start_epoch": [
        """
        def start_epoch(loader, epoch):
            for sampler in (loader.sampler, getattr(loader.batch_sampler, "sampler", None)):
                if isinstance(sampler, DistributedSampler):
                    sampler.set_epoch(epoch)
        """
    ],
}
EQUIVALENT = {
    "ShuffledChunks": {
        "for number in torch.randperm(len(self)).tolist(): => "
        "for number in torch.randperm(len(self)):": "A tensor of one integer can bound a slice."
    },
    "equal_classes_loader": {
        "weights = [1 / sizes[label] for label in labels] => "
        "weights = [2 / sizes[label] for label in labels]": "Weights are relative."
    },
}
