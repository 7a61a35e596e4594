def windows(length="max(len(self.s) - self.w, 0)", target="self.s[i + self.w]", guard="pass"):
    return f"""
    class Windows:
        def __init__(self, series, width):
            self.s, self.w = series, width
        def __len__(self):
            return {length}
        def __getitem__(self, i):
            {guard}
            return self.s[i : i + self.w], {target}
    """


def readings(
    keep="path",
    lines="self.kept.read_text('utf-8-sig').split()",
    base="IterableDataset",
    item="float(line)",
):
    return f"""
    class Readings({base}):
        def __init__(self, path):
            self.kept = {keep}
        def __iter__(self):
            return ({item} for line in {lines})
    """


def batches(
    source="iter(samples)",
    keep="len(chunk) == batch_size or not drop_last",
    merge="default_collate",
):
    return f"""
    def stream_batches(samples, batch_size, drop_last):
        source = {source}
        while chunk := list(islice(source, batch_size)):
            if {keep}:
                yield {merge}(chunk)
    """


def loader(arguments):
    return f"""
    def training_loader(x, y, size):
        once, other = torch.randperm(len(y)), torch.randperm(len(y))
        return DataLoader({arguments})
    """


WRONG = {
    "Windows": [
        (windows(length="len(self.s) - self.w + 1"), "one more value after it"),
        (windows(length="len(self.s) - self.w"), "Can a length be negative?"),
        (windows(target="self.s[i + self.w - 1]"), "just past the window"),
        (windows(guard="assert i < len(self)"), "Which exception ends"),
        (windows(target="self.s[i + self.w :][:1].sum()"), "went on after its last sample"),
        (windows(target="self.s[i + self.w : i + self.w + 1]"), "the single value"),
        (windows(target="int(self.s[i + self.w])"), "unchanged"),
        (windows(guard="return self.s[i : i + self.w + 1]"), "`(window, target)`"),
    ],
    "Readings": [
        (readings("iter(path.read_text().split())", "self.kept"), "once in each epoch?"),
        (readings("path.read_text().split()", "self.kept"), "once in each epoch?"),
        (readings(lines="self.kept.read_text().splitlines()"), "blank lines"),
        (readings().replace("return (", "return list("), "not a list"),
        (readings(lines="self.kept.read_text('utf-8').split()"), "byte order mark"),
        (readings(base="Dataset"), "Subclass `IterableDataset`"),
        (readings(item="line"), "as a `float`"),
        (readings(item="abs(float(line))"), "Yield every number"),
        (readings(lines="filter(float, self.kept.read_text().split())"), "Yield every number"),
        (readings(lines="filter(None, self.kept.read_text().splitlines())"), "blank lines"),
        (readings(lines="filter(str.strip, self.kept.open())", item="float(line[:-1])"), "whole"),
    ],
    "stream_batches": [
        (batches(keep="len(chunk) == batch_size"), "last, shorter batch"),
        (batches(source="iter(list(samples))"), "may never end"),
        (batches(source="samples"), "a new pass over the source"),
        (batches(source="iter(samples[:])"), "cannot be indexed"),
        (batches(keep="True"), "last, shorter batch"),
        (batches(merge="list"), "Pass each list to `default_collate`"),
        (batches(merge="torch.tensor"), "A sample may be a pair"),
    ],
    "training_loader": [
        (loader("TensorDataset(x[once], y[once]), size"), "the same batches"),
        (loader("TensorDataset(x[once], y[other]), size, True"), "wrong labels"),
        (loader("TensorDataset(x, y), size, True, drop_last=True"), "exactly once"),
        (loader("list(zip(x.split(size), y.split(size)))"), "Who is doing the batching?"),
        (loader("TensorDataset(x, y), 5, True"), "get `batch_size`?"),
        (loader("TensorDataset(x, y), shuffle=True"), "get `batch_size`?"),
        (loader("list(zip(x.split(size), y.split(size))), None, True"), "the same batches"),
        (loader("TensorDataset(x / 2, y), size, True"), "unchanged"),
        (loader("x, size, True"), "`(features, labels)`"),
    ],
}
RIGHT = {
    "Windows": [
        windows(target="self.s[i + self.w].item()"),
        windows(guard="if not 0 <= i < len(self): raise IndexError(i)"),
    ],
    "Readings": [readings(), readings(item="np.float64(line)")],
    "stream_batches": [
        batches(),
        """
        def stream_batches(samples, batch_size, drop_last):
            class Source(IterableDataset):
                def __iter__(self):
                    return iter(samples)
            return DataLoader(Source(), batch_size, drop_last=drop_last)
        """,
    ],
    "training_loader": [
        loader("list(zip(x, y)), size, shuffle=True"),
        loader(
            "TensorDataset(x, y), None, sampler=torch.utils.data.BatchSampler("
            "torch.utils.data.RandomSampler(y), size, False)"
        ),
    ],
}
