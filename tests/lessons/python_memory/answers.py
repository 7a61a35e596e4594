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
_STORAGE = "t.untyped_storage().nbytes()"

WRONG = {
    "with_end_token": [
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
    ],
    "block_size": [
        ("block_size = lambda n: (n + 7) // 8 * 8 if n <= 512 else None", "16 bytes apart"),
        ("block_size = lambda n: (n + 15) // 16 * 16 if n < 512 else None", "512 itself"),
        ("block_size = lambda n: (n // 16 + 1) * 16 if n <= 512 else None", "exactly"),
        ("block_size = lambda n: (n + 15) // 16 * 16", "too large"),
    ],
    "Crop": [
        (_CROP.format(stored="photo", returned="self._photo"), "outlived"),
        (_CROP.format(stored="lambda: photo", returned="self._photo()"), "closure"),
        (_CROP.format(stored="weakref.ref(photo)", returned="self._photo"), "call it"),
    ],
    "bytes_held": [
        ("bytes_held = sys.getsizeof", "Count the data"),
        (_BYTES_HELD.format(key="id(t)", size="t.nbytes"), "does a view keep alive"),
        (_BYTES_HELD.format(key="t.data_ptr()", size=_STORAGE), "count it once"),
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
        """
    ],
    "block_size": ["block_size = lambda n: next((s for s in range(16, 513, 16) if s >= n), None)"],
    "Crop": [
        """
        class Crop:
            def __init__(self, photo, box):
                self.photo, self.box = weakref.ref(photo), box
        """
    ],
    "bytes_held": [_BYTES_HELD.format(key="t.untyped_storage().data_ptr()", size=_STORAGE)],
}
