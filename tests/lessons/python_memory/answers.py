_CROP = """
class Crop:
    def __init__(self, photo, box):
        self._photo, self.box = {stored}, box

    def photo(self):
        return {returned}
"""
_BYTES_HELD = """
def bytes_held(batch):
    waiting, sizes = [batch], {{}}
    while waiting:
        t = waiting.pop()
        if torch.is_tensor(t):
            sizes[{key}] = {size}
        elif isinstance(t, dict):
            waiting += t.values()
        elif isinstance(t, (list, tuple)):
            waiting += t
    return sum(sizes.values())
"""
_EMBED = """
def embed_texts(model, loader):
    with torch.set_grad_enabled({grad}):
        return torch.cat([model(batch){kept} for batch in loader])
"""
_FILLED_IN = """
@torch.inference_mode()
def embed_texts(model, loader):
    rows = []
    for batch in loader:
        output = model(batch)
        rows += output[:, 0].tolist()
    return torch.tensor(rows)
"""
_STORAGE = "t.untyped_storage().nbytes()"
_RIGHT_BYTES = _BYTES_HELD.format(key="t.untyped_storage().data_ptr()", size=_STORAGE)

WRONG = {
    "with_end_token": [
        (
            """
            def with_end_token(sample):
                return {**sample, "tokens": sample["tokens"].copy().append(0)}
            """,
            "return `None`",
        ),
        (
            """
            def with_end_token(sample):
                sample = sample.copy()
                sample["tokens"] += [0]
                return sample
            """,
            "shallow copy",
        ),
        (
            """
            def with_end_token(sample):
                sample["tokens"] = sample["tokens"] + [0]
                return sample
            """,
            "dataset's own dict",
        ),
        ("with_end_token = lambda s: {'tokens': s['tokens'] + [0]}", "every other key"),
        (
            "with_end_token = lambda s: {'tokens': s['tokens'] + [0], 'label': s['label']}",
            "every other key",
        ),
        (
            "with_end_token = lambda s: s | {'tokens': [t for t in s['tokens'] if t] + [0]}",
            "always add one",
        ),
        ("with_end_token = lambda s: s | {'tokens': [0] + s['tokens']}", "at the end"),
        ("with_end_token = lambda s: s['tokens'] + [0]", "which is a dict"),
        ("with_end_token = lambda s: s['tokens'].append(0)", "own list"),
    ],
    "embed_texts": [
        (_EMBED.format(grad=False, kept="[:, 0]"), "a view of the output"),
        (_EMBED.format(grad=True, kept="[:, 0].detach().cpu()"), "a view of the output"),
        (_EMBED.format(grad=False, kept="[:, 0].contiguous()"), "in batches of 1"),
        (_EMBED.format(grad=True, kept="[:, 0].clone()"), "requires gradients"),
        (_EMBED.format(grad=False, kept=".mean(1)"), "token 0"),
        (_EMBED.format(grad=False, kept="[0].clone()"), "one vector for each text"),
    ],
    "Crop": [
        (_CROP.format(stored="photo", returned="self._photo"), "still alive"),
        (_CROP.format(stored="lambda: photo", returned="self._photo()"), "closure"),
        (_CROP.format(stored="weakref.ref(photo)", returned="self._photo"), "call it"),
        (_CROP.format(stored="weakref.proxy(photo)", returned="self._photo"), "weak proxy"),
        (_CROP.format(stored="None", returned="self._photo"), "`return` the photo"),
        (
            """
            class Crop:
                def __init__(self, photo, box):
                    Crop.photo, self.box = weakref.ref(photo), box
            """,
            "another photo",
        ),
    ],
    "bytes_held": [
        ("bytes_held = sys.getsizeof", "Count the data"),
        (_BYTES_HELD.format(key="id(t)", size="t.nbytes"), "does a view keep alive"),
        (_BYTES_HELD.format(key="t.data_ptr()", size=_STORAGE), "count it once"),
        (_BYTES_HELD.format(key=_STORAGE, size=_STORAGE), "not by their size"),
        (_BYTES_HELD.format(key="id(t if t._base is None else t._base)", size=_STORAGE), "detach"),
        (_RIGHT_BYTES.replace("isinstance(t, dict)", "type(t) is dict"), "subclass"),
        (_RIGHT_BYTES.replace("t.values()", "t"), "every dict"),
        (_RIGHT_BYTES.replace("sum(sizes.values())", "sum(sizes.values()) / 1e6"), "whole number"),
        (
            _RIGHT_BYTES.replace(
                "elif isinstance(t, dict):",
                "elif hasattr(t, 'nbytes'): sizes[id(t)] = t.nbytes\n"
                "        elif isinstance(t, dict):",
            ),
            "Only tensors",
        ),
    ],
}

RIGHT = {
    "with_end_token": [
        """
        import copy

        def with_end_token(sample):
            sample = copy.deepcopy(sample)
            sample["tokens"].append(0)
            return sample
        """,
        "with_end_token = lambda s: dict(s, tokens=(*s['tokens'], 0))",
        "with_end_token = lambda s: dict(s, tokens=torch.tensor([*s['tokens'], 0]))",
    ],
    "embed_texts": [_EMBED.format(grad=True, kept="[:, 0].detach().clone()"), _FILLED_IN],
    "Crop": [
        """
        class Crop:
            def __init__(self, photo, box):
                self.photo, self.box = weakref.ref(photo), box
        """,
        _CROP.format(stored="weakref.WeakSet([photo])", returned="next(iter(self._photo))"),
    ],
    "bytes_held": [
        _RIGHT_BYTES,
        _RIGHT_BYTES.replace("sum(sizes.values())", "np.sum(list(sizes.values()))"),
        _RIGHT_BYTES.replace("sum(sizes.values())", "torch.tensor(list(sizes.values())).sum()"),
    ],
}

EQUIVALENT = {
    "bytes_held": {
        "return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values()) => "
        "return sum({storage: storage.nbytes() for storage in storages}.values())": (
            "torch keeps one Python object for each storage, so the object is as good a key"
        ),
    },
}
