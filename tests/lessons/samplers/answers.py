def split(training="sampler=SubsetRandomSampler(rest)", validation="sampler=held_out"):
    return f"""
    def split_loaders(dataset, held_out, size):
        rest = [i for i in range(len(dataset)) if i not in held_out]
        return DataLoader(dataset, size, {training}), DataLoader(dataset, size, {validation})
    """


def chunks(starts="range(0, n, size)", stop="min(s + size, n)", length="len(self.all)", mix=True):
    return f"""
    class ShuffledChunks:
        def __init__(self, n, size):
            self.all = [range(s, {stop}) for s in {starts}]
        def __len__(self):
            return {length}
        def __iter__(self):
            order = np.random.permutation if {mix} else range
            return (self.all[i] for i in order(len(self.all)))
    """


WEIGHTS = "def balancing_weights(labels): return "
SHARE = "def evaluation_share(n, rank, ranks): return "

WRONG = {
    "split_loaders": [
        (split(training="shuffle=True"), "Those are held out"),
        (split(training="sampler=rest"), "Which sampler reshuffles?"),
        (split(training="sampler=rest, shuffle=True"), "one or the other"),
        (split(validation="sampler=sorted(held_out)"), "Keep the order given"),
        (split(validation="sampler=SequentialSampler(held_out)"), "only at the length"),
    ],
    "ShuffledChunks": [
        (chunks(starts="range(0, n - size + 1, size)"), "last, shorter batch"),
        (chunks(stop="s + size"), "Where must the last chunk stop?"),
        (chunks(length="sum(map(len, self.all))"), "its `len` says 9"),
        (chunks(mix=False), "When is the order drawn?"),
    ],
    "balancing_weights": [
        (WEIGHTS + "1 / labels.bincount()", "one for each sample"),
        (WEIGHTS + "labels.bincount()[labels]", "Should rare ones weigh more?"),
        (WEIGHTS + "1 / labels.unique(return_counts=True)[1][labels]", "may be missing"),
    ],
    "evaluation_share": [
        (SHARE + "DistributedSampler(range(n), ranks, rank)", "counted twice"),
        (SHARE + "range(rank * (n // ranks), (rank + 1) * (n // ranks))", "Who takes the rest?"),
        (SHARE + "range(n) if rank == 0 else []", "Spread the remainder"),
    ],
    "start_epoch": [
        ("def start_epoch(loader, e): loader.sampler.set_epoch(e)", "not the sampler in use"),
        ("def start_epoch(loader, e): loader.sampler.epoch = e", "at epoch 0"),
        ("def start_epoch(loader, e): loader.batch_sampler.sampler.set_epoch(e)", "Ask first"),
    ],
}
RIGHT = {
    "split_loaders": [split(validation="sampler=tuple(held_out)")],
    "ShuffledChunks": [chunks()],
    "balancing_weights": [WEIGHTS + "[100 / labels.tolist().count(c) for c in labels.tolist()]"],
    "evaluation_share": [SHARE + "torch.arange(n).tensor_split(ranks)[rank]"],
    "start_epoch": [
        """
        def start_epoch(loader, epoch):
            for sampler in (loader.sampler, getattr(loader.batch_sampler, "sampler", None)):
                if isinstance(sampler, DistributedSampler):
                    sampler.set_epoch(epoch)
        """
    ],
}
