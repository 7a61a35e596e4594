def photos(source='{**s, "tags": 0}', score='batch["score"].float()'):
    return f"""
    def collate_photos(samples):
        batch = default_collate([{source} for s in samples])
        return batch | {{"score": {score}, "tags": [s["tags"] for s in samples]}}
    """


def padding(mask="torch.arange(tokens.shape[1]) < sizes[:, None]", first=True):
    return f"""
    def pad_batch(samples):
        tokens = pad_sequence(samples, batch_first={first})
        sizes = torch.tensor([len(sample) for sample in samples])
        return tokens, {mask}
    """


def buckets(
    order="np.random.permutation",
    key="lengths.__getitem__",
    mix="np.random.shuffle(batches)",
    drop=False,
    pool="size * pool",
    within="list",
):
    return f"""
    def bucket_batches(lengths, size, pool):
        batches = []
        for members in BatchSampler({order}(len(lengths)), {pool}, {drop}):
            batches += {within}(BatchSampler(sorted(members, key={key}), size, False))
        {mix}
        return batches
    """


def survivors(
    test="s is not None",
    batch="default_collate(good) if len(good) else None",
    dropped="sum(s is None for s in samples)",
    result="batch, dropped",
):
    return f"""
    def collate_survivors(samples):
        good = [s for s in samples if {test}]
        batch, dropped = {batch}, {dropped}
        return {result}
    """


def table(method, options, features="features", rows="table[i]", labels="labels[i]"):
    return f"""
    def fast_loader(features, labels, size):
        table = {features}
        class Both:
            def __len__(self):
                return len(labels)
            def {method}(self, i):
                return {rows}, {labels}
        fixed = BatchSampler(torch.randperm(len(labels)).tolist(), size, False)
        order = BatchSampler(torch.utils.data.RandomSampler(labels), size, False)
        return DataLoader(Both(), {options})
    """


FAST = "def fast_loader(features, labels, size): return DataLoader({})"
TENSORS = "torch.utils.data.TensorDataset(features, labels)"
FROM_LISTS = "torch.tensor([table[j] for j in i])"
WHOLE = "size, True, collate_fn=tuple"
UNSTACKED = """
class Samples(torch.utils.data.TensorDataset):
    def __getitems__(self, indices):
        return list(zip(*self[indices]))
def fast_loader(features, labels, size):
    return DataLoader(Samples(features, labels), size, shuffle=True)
"""

WRONG = {
    "collate_photos": [
        ("collate_photos = default_collate", "Item i must be sample i's"),
        ("collate_photos = list", "asks for a dict"),
        (photos(source='s.update(seen=True) or {**s, "tags": 0}'), "samples were changed"),
        (photos(source='{**s, "tags": s["tags"].sort() or 0}'), "samples were changed"),
        (photos(source="s"), "unequal length"),
        (photos(source='{"score": s["score"]}'), "without the key `'image'`"),
        (photos(source='{**s, "tags": 0, "image": s["image"].squeeze()}'), "images of shape"),
        (photos(score='batch["score"]'), "float32 layer refuses"),
        (photos(score='torch.tensor([s["score"] for s in samples])'), "of type `float64`"),
        (photos(score='batch["score"].float().squeeze()'), "gave the scores"),
    ],
    "pad_batch": [
        (padding(mask="tokens != 0"), "0 is a real token"),
        (padding(mask="tokens == 0"), "True marks a real token"),
        (padding(mask="(tokens != 0).flip(1).cumsum(1).flip(1) > 0"), "gave the mask"),
        (padding(mask="(tokens != 0).float()"), "should be bool"),
        (padding(first=False), "each sample one row"),
        ("pad_batch = pad", "asks for `(tokens, mask)`"),
        ("def pad_batch(samples): return pad(samples) != 0, pad(samples)", "The order is"),
    ],
    "bucket_batches": [
        (buckets(order="range"), "Shuffle before cutting"),
        (buckets(order="np.random.default_rng(0).permutation"), "no fixed seed"),
        (buckets(key="None"), "sorted by length?"),
        (buckets(mix=""), "Shuffle the batches too"),
        (buckets(mix="batches.sort(key=lambda b: -lengths[b[0]])"), "Shuffle the batches too"),
        (
            buckets(mix="", within="(lambda b: sorted(b, key=lambda _: np.random.rand()))"),
            "one pool after another",
        ),
        (buckets(drop=True), "the last pool's too"),
        (buckets(pool="size * pool * 2"), "a pool of 32 samples"),
        (buckets(pool="size * max(pool, 2)"), "too many samples together"),
        (buckets(pool="size * max(pool - 1, 1)"), "Does a pool have 6 samples"),
        (buckets(pool="pool"), "batches of sizes"),
        (buckets(mix="batches = sum(batches, [])"), "a list of lists"),
    ],
    "collate_survivors": [
        (survivors(test="s"), "0 is a sample"),
        (survivors(test="s != None"), "`is None`"),
        (survivors(batch="default_collate(good)"), "every sample is bad"),
        (survivors(batch="default_collate(good) if good else []"), "looks for `None`"),
        (survivors(batch="good or None"), "to `default_collate`"),
        (survivors(dropped="len(good)"), "Count the samples"),
        (survivors(result="batch"), "gave only the batch"),
        (survivors(result="dropped, batch"), "the count first"),
        (survivors(result="(batch, dropped) if good else None"), "gave only the batch"),
    ],
    "fast_loader": [
        (table("__getitem__", "size, True"), "single rows"),
        (table("__getitem__", "size, True", "features.double()"), "single rows"),
        (table("__getitem__", "size, True", "features.float()"), "single rows"),
        (table("__getitem__", "size, True", "features.numpy()"), "single rows"),
        (table("__getitems__", WHOLE, "features.tolist()", FROM_LISTS), "Keep it a tensor"),
        (table("__getitems__", WHOLE, rows="torch.stack([table[j] for j in i])"), "single rows"),
        (FAST.format(f"{TENSORS}, size, True, num_workers=2"), "asks for no workers"),
        (FAST.format(f"{TENSORS}, size, True"), "single rows"),
        (FAST.format("list(zip(features, labels)), size, True"), "cut into single rows"),
        (UNSTACKED, "single rows"),
        (table("__getitems__", WHOLE, labels="torch.stack(list(labels[i]))"), "single rows"),
        (table("__getitems__", "size, True"), "already whole"),
        (table("__getitem__", "sampler=order"), "already whole"),
        (table("__getitems__", "size, collate_fn=tuple"), "should shuffle"),
        (table("__getitem__", "batch_size=None, sampler=fixed"), "shuffling once"),
        (table("__getitems__", WHOLE + ", drop_last=True"), "Each row should come once"),
        (table("__getitems__", "4, True, collate_fn=tuple"), "the batches had"),
        (table("__getitems__", WHOLE, labels="labels[sorted(i)]"), "its own label"),
    ],
}
RIGHT = {
    "collate_photos": [photos()],
    "pad_batch": [padding()],
    "bucket_batches": [
        buckets(),
        buckets(key="lambda i: -lengths[i]"),
        """
        def bucket_batches(lengths, size, pool):
            lengths = torch.tensor(lengths)
            pools = torch.randperm(len(lengths)).split(size * pool)
            batches = [b for p in pools for b in p[lengths[p].argsort()].split(size)]
            return tuple(batches[i] for i in np.random.permutation(len(batches)))
        """,
    ],
    "collate_survivors": [
        survivors(),
        survivors(dropped="np.sum([s is None for s in samples])", result="[batch, dropped]"),
    ],
    "fast_loader": [
        table("__getitem__", "batch_size=None, sampler=order"),
        FAST.format(
            "range(len(labels)), size, True, collate_fn=lambda i: (features[i], labels[i])"
        ),
        table("__getitems__", WHOLE),
        table("__getitems__", WHOLE + ", generator=seeded()", "features.float().clone()"),
        table("__getitems__", WHOLE, rows="table.index_select(0, torch.tensor(i))"),
        """
        def fast_loader(features, labels, size):
            class Shuffled(torch.utils.data.IterableDataset):
                def __iter__(self):
                    order = torch.randperm(len(labels))
                    return zip(features[order].split(size), labels[order].split(size))
            return DataLoader(Shuffled(), None)
        """,
    ],
}
EQUIVALENT = {
    "bucket_batches": {
        "order = torch.randperm(len(lengths)).tolist() => order = torch.randperm(len(lengths))": (
            "A tensor of one integer works as an index too."
        ),
    },
}
