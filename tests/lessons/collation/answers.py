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


def buckets(order="np.random.permutation", key="lengths.__getitem__", mix=True, drop=False):
    return f"""
    def bucket_batches(lengths, size, pool):
        pools = BatchSampler({order}(len(lengths)), size * pool, {drop})
        batches = [b for p in pools for b in BatchSampler(sorted(p, key={key}), size, False)]
        if {mix}:
            np.random.seed(1)
            np.random.shuffle(batches)
        return batches
    """


def survivors(test="s is not None", batch="default_collate(good) if len(good) else None"):
    return f"""
    def collate_survivors(samples):
        good = [s for s in samples if {test}]
        return {batch}, sum(s is None for s in samples)
    """


def table(method, options):
    return f"""
    def fast_loader(features, labels, size):
        class Both:
            def __len__(self):
                return len(labels)
            def {method}(self, i):
                return features[i], labels[i]
        order = BatchSampler(torch.randperm(len(labels)).tolist(), size, False)
        return DataLoader(Both(), {options})
    """


WRONG = {
    "collate_photos": [
        ("collate_photos = default_collate", "Item i must be sample i's"),
        (photos(source='s.update(seen=True) or {**s, "tags": 0}'), "samples were changed"),
        (photos(source="s"), "unequal length"),
        (photos(score='batch["score"]'), "float32 layer refuses"),
    ],
    "pad_batch": [
        (padding(mask="tokens != 0"), "0 is a real token"),
        (padding(mask="tokens == 0"), "True marks a real token"),
        (padding(mask="(tokens != 0).float()"), "should be bool"),
        (padding(first=False), "One row a sample"),
    ],
    "bucket_batches": [
        (buckets(order="range"), "Shuffle before cutting"),
        (buckets(key="None"), "sorted by length?"),
        (buckets(mix=False), "Shuffle the batches too"),
        (buckets(drop=True), "the last pool's too"),
    ],
    "collate_survivors": [
        (survivors(test="s"), "0 is a sample"),
        (survivors(batch="default_collate(good)"), "every sample is bad"),
    ],
    "fast_loader": [
        (table("__getitem__", "size, True"), "indexed 22 times"),
        (table("__getitems__", "size, True"), "already whole"),
        (table("__getitems__", "size, collate_fn=tuple"), "should shuffle"),
    ],
}
RIGHT = {
    "collate_photos": [photos()],
    "pad_batch": [padding()],
    "bucket_batches": [buckets()],
    "collate_survivors": [survivors()],
    "fast_loader": [
        table("__getitem__", "batch_size=None, sampler=order"),
        """
        def fast_loader(features, labels, size):
            order = BatchSampler(torch.utils.data.RandomSampler(labels), size, False)
            return DataLoader(torch.utils.data.TensorDataset(features, labels), None, sampler=order)
        """,
    ],
}
