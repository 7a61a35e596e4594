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


def readings(keep="path", lines="self.kept.read_text().split()", base="IterableDataset"):
    return f"""
    class Readings({base}):
        def __init__(self, path):
            self.kept = {keep}
        def __iter__(self):
            return (float(line) for line in {lines})
    """


def batches(source="iter(samples)", keep="len(chunk) == batch_size or not drop_last"):
    return f"""
    def stream_batches(samples, batch_size, drop_last):
        source = {source}
        while chunk := list(islice(source, batch_size)):
            if {keep}:
                yield default_collate(chunk)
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
    ],
    "Readings": [
        (readings("iter(path.read_text().split())", "self.kept"), "once an epoch?"),
        (readings("path.read_text().split()", "self.kept"), "once an epoch?"),
        (readings(lines="self.kept.read_text().splitlines()"), "blank lines"),
        (readings(base="Dataset"), "Subclass `IterableDataset`"),
    ],
    "stream_batches": [
        (batches(keep="len(chunk) == batch_size"), "last, shorter batch"),
        (batches(source="iter(list(samples))"), "may never end"),
        (batches(source="samples"), "a new pass over the source"),
        (batches(source="iter(samples[:])"), "cannot be indexed"),
    ],
    "training_loader": [
        (loader("TensorDataset(x[once], y[once]), size"), "the same batches"),
        (loader("TensorDataset(x[once], y[other]), size, True"), "wrong labels"),
        (loader("TensorDataset(x, y), size, True, drop_last=True"), "exactly once"),
        (loader("list(zip(x.split(size), y.split(size)))"), "Who is doing the batching?"),
    ],
}
RIGHT = {
    "Windows": [windows(target="int(self.s[i + self.w])")],
    "Readings": [readings()],
    "stream_batches": [batches()],
    "training_loader": [loader("list(zip(x, y)), size, shuffle=True")],
}
