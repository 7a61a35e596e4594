POINT = """
def resume_point(steps, length, size, drop_last):
    per_epoch = {}
    return {}
"""
PER_EPOCH = "length // size if drop_last else -(-length // size)"
PAIR = "steps // per_epoch, steps % per_epoch * size"

SHARE = """
def share_of_rest(order, used, rank, ranks):
    rest = order[used:]
    each = -(-len(rest) // ranks)
    return """


def lines(
    begin="self.offset, self.start = self.start, 0; at = self.offset",
    size="len(line.encode())",
    strip="rstrip('\\n')",
    load="self.offset = self.start = state",
):
    return f"""
    class ResumableLines:
        def __init__(self, path):
            self.path, self.offset, self.start = path, 0, 0
        def __iter__(self):
            {begin}
            with open(self.path, encoding="utf-8") as file:
                file.seek(at)
                while line := file.readline():
                    self.offset += {size}
                    yield line.{strip}
        def state_dict(self):
            return self.offset
        def load_state_dict(self, state):
            {load}
    """


COUNTS_LINES = """
class ResumableLines:
    def __init__(self, path):
        self.path, self.done = path, 0
    def __iter__(self):
        for line in self.path.read_text("utf-8").splitlines()[self.done :]:
            self.done += 1
            yield line
        self.done = 0
    def state_dict(self):
        return {"lines": self.done}
    def load_state_dict(self, state):
        self.done = state["lines"]
"""
TELLS = """
class ResumableLines:
    def __init__(self, path):
        self.path, self.offset = path, 0
    def __iter__(self):
        with open(self.path, encoding="utf-8") as file:
            file.seek(self.offset)
            for line in iter(file.readline, ""):
                self.offset = file.tell()
                yield line.removesuffix("\\n")
        self.offset = 0
    def state_dict(self):
        return {"at": self.offset}
    def load_state_dict(self, state):
        self.offset = state["at"]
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
    "resume_point": [
        (POINT.format("length // size", PAIR), "the short batch is a step too"),
        (POINT.format("-(-length // size)", PAIR), "the short batch is dropped"),
        (POINT.format("length // size + (not drop_last)", PAIR), "An epoch has 9 steps"),
        (POINT.format(PER_EPOCH, "divmod(steps, per_epoch)"), "counts samples"),
        (POINT.format(PER_EPOCH, "steps * size"), "(epoch, position)"),
    ],
    "ResumableLines": [
        (lines(strip="strip()"), "and nothing else"),
        (lines(size="len(line)"), "one character can take several"),
        (lines(size="len(line.encode()) - 1"), "and its line break"),
        (lines(begin="at = self.offset = self.start"), "for one pass only"),
        (lines(begin="at, self.start, self.offset = self.start, 0, 0"), "must count on"),
        (lines(load="self.start = state"), "before a run has yielded its first line"),
        (COUNTS_LINES, "Do not count lines"),
        (TELLS.replace('iter(file.readline, "")', "file"), "refuses `tell()`"),
    ],
    "share_of_rest": [
        (SHARE + "rest[rank::ranks]", "Every rank needs 2"),
        (SHARE + "order[rank::ranks][used:]", "Every rank needs"),
        (SHARE + "(rest + order)[rank::ranks][:each]", "already trained on"),
        (SHARE + "(rest * ranks)[rank * each :][:each]", "in turn"),
        (SHARE + "list(range(rank, len(rest), ranks))", "the indices at those places"),
    ],
    "GlobalGenerators": [
        (generators("np.random.get_state()", "np.random.set_state(state[2])"), "no NumPy array"),
        (generators("list(np.random.get_state()[1])", "pass"), "still holds NumPy numbers"),
        (generators("0", "np.random.seed(state[2])"), "`np.random` drew other numbers"),
        (generators("np.random.randint(99)", "np.random.seed(state[2])"), "Saving changed"),
    ],
}
RIGHT = {
    "resume_point": [POINT.format(PER_EPOCH, PAIR), POINT.format(PER_EPOCH, f"[{PAIR}]")],
    "ResumableLines": [lines(), TELLS],
    "share_of_rest": [
        SHARE + "(rest * ranks)[rank::ranks][:each]",
        SHARE + "[rest[(rank + turn * ranks) % len(rest)] for turn in range(each)]",
    ],
    "GlobalGenerators": [
        generators(
            "pickle.dumps(np.random.get_state()).hex()",
            "np.random.set_state(pickle.loads(bytes.fromhex(state[2])))",
        )
    ],
}
EQUIVALENT = {}
