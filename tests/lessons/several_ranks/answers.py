def reader(share, alone=True, strip="rstrip('\\n')"):
    return f"""
    %%importable
    from itertools import islice
    from torch.utils.data import IterableDataset, get_worker_info
    class RankLines(IterableDataset):
        def __init__(self, path, rank, world_size):
            self.job = path, rank, world_size
        def __iter__(self):
            (path, rank, ranks), info = self.job, get_worker_info()
            worker, workers = (0, 1) if {alone} and not info else (info.id, info.num_workers)
            readers = workers * ranks
            with open(path, encoding="utf-8") as file:
                lines = [line.{strip} for line in file]
            return iter({share})
    """


def loader(
    sampler="DistributedSampler(dataset, world_size, rank, seed=seed)",
    generator="seeded(seed + rank)",
    more="",
):
    return f"""
    def rank_loader(dataset, batch_size, seed, rank, world_size):
        return DataLoader(dataset, batch_size, sampler={sampler}, generator={generator}, {more})
    """


def fixed(batches="forever(loader)", epoch="self.batches", length="self.steps", guard=True):
    return f"""
    import itertools
    def forever(loader):
        while True:
            yield from loader
    class FixedEpoch:
        def __init__(self, loader, steps):
            if {guard} and next(iter(loader), None) is None:
                raise ValueError("empty")
            self.loader, self.steps, self.batches = loader, steps, {batches}
        def __len__(self):
            return {length}
        def __iter__(self):
            yield from islice({epoch}, self.steps)
    """


def recall(inside="pass", after="all_reduce(right); all_reduce(total)", result="right / total"):
    return f"""
    def recall_over_ranks(batches, classes, all_reduce):
        right, total = torch.zeros(classes), torch.zeros(classes)
        for predicted, labels in batches:
            for guess, label in zip(predicted, labels):
                right[label] += guess == label
                total[label] += 1
            {inside}
        {after}
        return ({result}).tolist()
    """


SAME_IN_WORKERS = loader(more="worker_init_fn=torch.manual_seed")

WRONG = {
    "RankLines": [
        (reader("lines[rank * workers + worker :: readers]"), "belong to one rank"),
        (reader("lines[worker::workers]"), "came too often"),
        (reader("lines[rank::ranks]"), "came too often"),
        (reader("lines[rank :: readers + 1]"), "nobody served"),
        (reader("list(dict.fromkeys(lines))[rank::ranks][worker::workers]"), "Equal lines"),
        (reader("[] if worker else lines[rank::ranks]"), "Share evenly"),
        (reader("lines[rank::ranks][worker::workers]", strip="strip()"), "nothing else"),
        (reader("lines", alone=False), "Outside a worker"),
    ],
    "rank_loader": [
        (loader("DistributedSampler(dataset, world_size, rank, seed=seed + rank)"), "no rank"),
        (loader("DistributedSampler(dataset, world_size, rank)"), "does it get the seed"),
        (loader("DistributedSampler(dataset, world_size, rank, False, seed)"), "sampler shuffle"),
        (loader("DistributedSampler(dataset, 1, 0, seed=seed)"), "Tell the sampler"),
        (loader("DistributedSampler(dataset, seed=seed)"), "no process group"),
        (loader("range(rank, len(dataset), world_size)"), "not a `DistributedSampler`"),
        (loader(generator="seeded(seed)"), "What differs by rank"),
        (loader(generator="seeded(seed * rank)"), "What differs by rank"),
        (loader(generator="seeded(rank)"), "Two seeds gave the workers"),
        (loader(generator="seeded(int(torch.randint(10**9, ())))"), "second run differed"),
        (loader(generator="None"), "has no `generator`"),
        (loader(generator="seed + rank"), "not a `torch.Generator`"),
        (loader().replace("dataset, batch_size, sampler", "dataset, sampler"), "of the sizes"),
        (SAME_IN_WORKERS, "drew the same numbers"),
        (loader(more="shuffle=True"), "exclusive with shuffle"),
        (loader(more="drop_last=True"), "nothing may be dropped"),
    ],
    "FixedEpoch": [
        (fixed(epoch="forever(self.loader)"), "where the one before it stopped"),
        (fixed("itertools.cycle(loader)"), "Stored batches"),
        (fixed("(b for _ in itertools.count() for b in list(loader))"), "stores a whole pass"),
        (fixed(epoch="[*islice(self.batches, self.steps + 1)]"), "a batch too many"),
        (fixed().replace("__iter__", "epoch"), "needs `__iter__`"),
        (fixed("iter(loader)"), "Each must have 3"),
        (fixed("endless(loader)"), "no `len`"),
        (fixed(length="self.steps + 1"), "has a `len` of 4"),
        (fixed(guard=False), "must raise `ValueError`"),
    ],
    "recall_over_ranks": [
        (recall(after="pass"), "over all batches and all ranks"),
        (recall(after="all_reduce(right)"), "over all batches and all ranks"),
        (recall(inside="all_reduce(right); all_reduce(total)", after="pass"), "would hang"),
        (recall(after="if batches: all_reduce(right); all_reduce(total)"), "would hang"),
        (recall(after="right = all_reduce(right)"), "in place"),
        (recall(after="all_reduce(right.tolist())"), "takes a tensor"),
        (recall(after="all_reduce(right); all_reduce(total); all_reduce(labels)"), "shape"),
        (recall(after="dist.all_reduce(right)"), "that your function is given"),
        (recall(after="for t in (right, total): all_reduce(t, dist.ReduceOp.MAX)"), "Add up"),
        (recall(after="for t in (right, total): all_reduce(t, async_op=True)"), "Add up"),
        (recall(result="right / total.sum()"), "number of its labels"),
        (
            recall(
                after="right /= total; total = torch.ones(1); all_reduce(right); all_reduce(total)"
            ),
            "divide once",
        ),
    ],
}
RIGHT = {
    "RankLines": [reader("lines[rank::ranks][worker::workers]")],
    "rank_loader": [
        loader(generator="seeded(seed * world_size + rank)", more="num_workers=2"),
        loader("DistributedSampler(dataset, rank=rank, num_replicas=world_size, seed=seed + 5)"),
        """
        def rank_loader(dataset, batch_size, seed, rank, world_size):
            sampler = DistributedSampler(dataset, world_size, rank, seed=seed)
            batches = torch.utils.data.BatchSampler(sampler, batch_size, drop_last=False)
            return DataLoader(dataset, batch_sampler=batches, generator=seeded(seed + rank))
        """,
    ],
    "FixedEpoch": [
        fixed(),
        fixed("itertools.chain.from_iterable(itertools.repeat(loader))"),
    ],
    "recall_over_ranks": [
        recall(),
        recall(
            after="for t in (right, total): all_reduce(t, op=dist.ReduceOp.SUM, async_op=False)"
        ),
        recall(after="for t in (right, total): all_reduce(t, group=None, async_op=True).wait()"),
        recall(after="for part in (right, total): all_reduce(part, op=dist.ReduceOp.SUM)"),
        recall(after="for n in range(classes): all_reduce(right[n]); all_reduce(total[n])"),
    ],
}
LOADER = "return DataLoader(dataset, batch_size, sampler=sampler, generator=seeded(seed {} rank))"
RAISE = "raise ValueError('This rank has no batches.') => raise ValueError"
COUNTS = "counts = torch.zeros(2, classes, dtype=torch.int64) => counts = torch.zeros"
EQUIVALENT = {
    "RankLines": {
        "with open(self.path, encoding='utf-8') as file: => with open(self.path) as file:": (
            "UTF-8 is the default here. Where it is not, the check refuses this."
        ),
    },
    "rank_loader": {
        f"{LOADER.format('+')} => {LOADER.format('-')}": "The ranks' seeds differ just as well.",
    },
    "FixedEpoch": {
        RAISE + "()": "The task asks for no message.",
        RAISE + "('This rank has no batches.x')": "The task asks for no message.",
    },
    "recall_over_ranks": {
        COUNTS + "(2, classes)": "A float32 counts exactly up to 16 million.",
        COUNTS + "(3, classes, dtype=torch.int64)": "The extra row is not used.",
        "return (counts[0] / counts[1]).tolist() => return counts[0] / counts[1]": (
            "The task allows a tensor."
        ),
    },
}
