_READER = """
class RecordReader:
    def __init__(self, file, size):
        self.file, self.size, self.lock = file, size, threading.RLock()

    def read(self, index):
        with {lock}:
            self.file.seek({offset})
            return self.file.read(self.size)
"""
_FETCH = """
from concurrent.futures import as_completed

def fetch_in_threads(dataset, indices, threads):
    with ThreadPoolExecutor(threads) as pool:
        futures = {brackets[0]}pool.submit(dataset.__getitem__, i) for i in indices{brackets[1]}
        return [future.result() for future in {order}]
"""
_SKIPS = """%%importable
import multiprocessing, torch

class SkipsBadFiles:
    def __init__(self, dataset):
        self.dataset, self.bad = dataset, torch.zeros(len(dataset)).share_memory_()

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, i):
        try:
            return self.dataset[i]
        except OSError:
            self.bad[i] += 1

    def failed(self):
        return [i for i, times in enumerate(self.bad) if times > 0]
"""
_SHARED = "torch.zeros(len(dataset)).share_memory_()"
_PACKED = """
import pickle

class PackedRecords:
    def __init__(self, records):
        pieces = [pickle.dumps(record) for record in records]
        self.data = b"".join(pieces)
        self.offsets = np.cumsum([0, *map(len, pieces)]){convert}

    def __len__(self):
        return len(self.offsets){minus}

    def __getitem__(self, i):
        return pickle.loads(self.data[self.offsets[i]:self.offsets[i + 1]])
"""
_SEEK_ONLY = """
class RecordReader:
    def __init__(self, file, size):
        self.file, self.size, self.lock = file, size, threading.Lock()

    def read(self, index):
        with self.lock:
            self.file.seek(index * self.size)
        return self.file.read(self.size)
"""
_GZIP = "import gzip\n" + (
    _PACKED.format(convert="", minus=" - 1")
    .replace("pickle.dumps(record)", "gzip.compress(pickle.dumps(record))")
    .replace("pickle.loads(self.data[", "pickle.loads(gzip.decompress(self.data[")
    .replace("+ 1]])", "+ 1]]))")
)
_COLUMNS = """
class PackedRecords:
    def __init__(self, records):
        self.paths = np.array([record["path"] for record in records], dtype={strings})
        self.boxes = torch.tensor([b for r in records for b in r["boxes"]], dtype=torch.{floats})
        self.counts = np.array([len(record["boxes"]) for record in records])

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, i):
        end = self.counts.cumsum()[i]
        return dict(path=str(self.paths[i]), boxes=self.boxes[end - self.counts[i] : end].tolist())
"""
_ONE_TEXT = """
import functools

class PackedRecords:
    def __init__(self, records):
        self.text, self.count = {pack}, len(records)

    def __len__(self):
        return self.count

    @{kind}
    def records(self):
        return json.loads(self.text)

    def __getitem__(self, i):
        {read}
"""
_WHOLE = {"pack": "json.dumps(records)", "read": "return self.records[i]"}
_FROM_THE_START = {
    "pack": 'b"".join(json.dumps(r).encode() + b"\\n" for r in records)',
    "read": "lines = io.BytesIO(self.text)\n"
    "        for _ in range(range(self.count)[i] + 1): record = json.loads(lines.readline())\n"
    "        return record",
}
_RIGHT_FETCH = _FETCH.format(brackets="[]", order="futures")

WRONG = {
    "RecordReader": [
        (_READER.format(lock="threading.Lock()", offset="index * self.size"), "the same lock"),
        (_READER.format(lock="self.lock", offset="index"), "Even with one thread"),
        (_READER.format(lock="self.lock", offset="index * 4"), "With `size=9`"),
        (_SEEK_ONLY, "to the end of the read"),
    ],
    "fetch_in_threads": [
        (_FETCH.format(brackets="[]", order="as_completed(futures)"), "follow the indices"),
        (_FETCH.format(brackets="()", order="futures"), "before you wait"),
        (_RIGHT_FETCH.replace("Executor(threads)", "Executor(8)"), "no more threads"),
        (_RIGHT_FETCH.replace("future.result()", "future"), "a list of the samples"),
        (_RIGHT_FETCH.replace("in indices", "in dict.fromkeys(indices)"), "for each index"),
    ],
    "SkipsBadFiles": [
        (_SKIPS.replace(_SHARED, "[0] * len(dataset)"), "its own copy"),
        (_SKIPS.replace("OSError", "Exception"), "did not pass through"),
        (_SKIPS.replace("OSError", "FileNotFoundError"), "An epoch with `num_workers=0` raised"),
        (_SKIPS.replace("times > 0", "times == 1"), "listed once"),
        (_SKIPS.replace("self.dataset[i]", "self.dataset[i] or None"), "served"),
        (
            _SKIPS.replace("[i for i, times in enumerate(self.bad) if times > 0]", "self.bad"),
            "list",
        ),
    ],
    "PackedRecords": [
        ("PackedRecords = lambda records: np.array(records, dtype=object)", "object array"),
        (_PACKED.format(convert=".tolist()", minus=" - 1"), "or of offsets"),
        (_PACKED.format(convert="", minus=""), "Count the records"),
        (_ONE_TEXT.format(kind="property", **_WHOLE), "unpacks them all"),
        (_ONE_TEXT.format(kind="property", **_FROM_THE_START), "unpacks them all"),
        (_ONE_TEXT.format(kind="functools.cached_property", **_WHOLE), "still holds"),
        (_COLUMNS.format(strings="object", floats="float64"), "object array"),
        (_COLUMNS.format(strings="str", floats="float32"), "every number exactly"),
        (_COLUMNS.format(strings="str", floats="float64").replace("tolist", "numpy"), "and lists"),
    ],
}

RIGHT = {
    "RecordReader": [_READER.format(lock="self.lock", offset="self.size * index")],
    "fetch_in_threads": [
        _RIGHT_FETCH,
        """
        from multiprocessing.pool import ThreadPool

        def fetch_in_threads(dataset, indices, threads):
            with ThreadPool(threads) as pool:
                return pool.map(dataset.__getitem__, np.array(indices))
        """,
    ],
    "SkipsBadFiles": [
        _SKIPS,
        _SKIPS.replace(_SHARED, 'multiprocessing.RawArray("b", len(dataset))'),
    ],
    "PackedRecords": [
        _PACKED.format(convert="", minus=" - 1"),
        _GZIP,
        _COLUMNS.format(strings="str", floats="float64"),
    ],
}

_FLAGS = "torch.zeros(len(dataset), dtype=torch.bool).share_memory_()"
EQUIVALENT = {
    "SkipsBadFiles": {
        "return None => pass": "A function that ends returns None.",
        f"self.is_bad = {_FLAGS} => self.is_bad = {_FLAGS.replace(', dtype=torch.bool', '')}": (
            "A float holds 0 and 1 too."
        ),
    },
}
