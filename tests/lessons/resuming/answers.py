def loop(
    start="saved[0]",
    epoch="loader.sampler.set_epoch(epoch)",
    state="loader.state_dict()",
    load="loader.load_state_dict(saved[1])",
):
    return f"""
    def batches_from(loader, epochs, saved):
        start = 0
        if saved is not None:
            start = {start}
            {load}
        for epoch in range(start, epochs):
            {epoch}
            for batch in loader:
                yield [batch, (epoch, {state})]
    """


COUNTS_STEPS = """
def batches_from(loader, epochs, saved):
    step = 0
    for epoch in range(epochs):
        loader.sampler.set_epoch(epoch)
        for batch in loader:
            step += 1
            if step > (saved or 0):
                yield batch, step
"""


def lines(
    begin="at = self.offset",
    loop="iter(file.readline, '')",
    count="self.offset = file.tell()",
    strip="removesuffix('\\n')",
    end="self.offset = 0",
    load="self.offset = state['at']",
):
    return f"""
    %%importable
    from torch.utils.data import IterableDataset
    class OffsetLines(IterableDataset):
        def __init__(self, path):
            self.path, self.offset, self.start = path, 0, 0
        def __iter__(self):
            {begin}
            with open(self.path, encoding="utf-8") as file:
                file.seek(at)
                for line in {loop}:
                    {count}
                    yield line.{strip}
            {end}
        def state_dict(self):
            return dict(at=self.offset)
        def load_state_dict(self, state):
            {load}
    """


def rest(
    order="torch.randperm(len(dataset), generator=torch.Generator().manual_seed(epoch)).tolist()",
    share="(left * ranks)[rank::ranks][: -(-len(left) // ranks)]",
    skip="used",
    size="size // ranks",
):
    return f"""
    import numpy as np
    def loader_for_rest(dataset, epoch, used, size, rank, ranks):
        left = {order}[{skip}:]
        return DataLoader(dataset, {size}, sampler={share})
    """


def generators(save, load):
    return f"""
    import pickle, random, numpy as np, torch
    class GlobalGenerators:
        def state_dict(self):
            return torch.get_rng_state(), random.getstate(), {save}
        def load_state_dict(self, state):
            torch.set_rng_state(state[0])
            random.setstate(state[1])
            {load}
    """


WRONG = {
    "batches_from": [
        (loop(epoch="pass"), "call `set_epoch` before each"),
        (loop(start="saved[0] + 1"), "that same epoch"),
        (loop(start="0"), "that same epoch"),
        (loop(load="pass"), "Save the loader's state"),
        (loop(state="loader.sampler"), "`torch.load` refused"),
        (loop().replace("[batch, (epoch, loader.state_dict())]", "batch"), "(batch, checkpoint)"),
    ],
    "OffsetLines": [
        (lines(strip="strip()"), "and nothing else"),
        (lines(strip="splitlines()[0]"), "and nothing else"),
        (lines(count="self.offset += len(line)"), "one character can take several"),
        (lines(count="self.offset += len(line.encode())"), "takes two bytes"),
        (lines(count="self.offset = file.tell() - 1"), "and its line break"),
        (lines(end="pass"), "when a pass ends"),
        (lines("at, self.offset = self.offset, 0", count="self.offset += 2"), "must count on"),
        (
            lines(
                "at = self.offset = self.start; self.start = 0",
                end="pass",
                load="self.offset = self.start = state['at']",
            ),
            "after a short last batch",
        ),
        (
            lines("at = 0", "list(file)[self.offset :]", "self.offset += 1"),
            "Do not count lines",
        ),
        (lines(loop="file"), "refuses `tell()`"),
        (lines().replace("%%importable", ""), "Keep the `%%importable` line"),
    ],
    "loader_for_rest": [
        (rest(share="left[rank::ranks]"), "All need equally many"),
        (rest(size="size"), "How large is one rank's batch?"),
        (rest(skip="used // ranks"), "the samples of all ranks"),
        (rest(order="list(DistributedSampler(dataset, 1, 0))"), "that epoch's order"),
        (rest(share="[left[n] for n in DistributedSampler(left, ranks, rank)]"), "do not shuffle"),
    ],
    "GlobalGenerators": [
        (generators("np.random.get_state()", "np.random.set_state(state[2])"), "no NumPy array"),
        (generators("list(np.random.get_state()[1])", "pass"), "still holds NumPy numbers"),
        (generators("0", "np.random.seed(state[2])"), "`np.random` drew other numbers"),
        (generators("np.random.randint(99)", "np.random.seed(state[2])"), "Saving changed"),
    ],
}
RIGHT = {
    "batches_from": [loop(), COUNTS_STEPS],
    "OffsetLines": [lines()],
    "loader_for_rest": [
        rest(),
        rest(share="np.resize(left, -(-len(left) // size) * size)[rank::ranks]"),
    ],
    "GlobalGenerators": [
        generators(
            "pickle.dumps(np.random.get_state()).hex()",
            "np.random.set_state(pickle.loads(bytes.fromhex(state[2])))",
        )
    ],
}
EQUIVALENT = {}
