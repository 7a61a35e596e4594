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
_EPOCH = """%%importable
import torch

class EpochSamples:
    def __init__(self, length):
        self.length, self.epoch = length, torch.tensor([0]).share_memory_()

    def set_epoch(self, epoch):
        {write}

    def __len__(self):
        return self.length

    def __getitem__(self, i):
        return {read}, i
"""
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

WRONG = {
    "RecordReader": [
        (_READER.format(lock="threading.Lock()", offset="index * self.size"), "the same lock"),
        (_READER.format(lock="self.lock", offset="index"), "Even with one thread"),
    ],
    "fetch_in_threads": [
        (_FETCH.format(brackets="[]", order="as_completed(futures)"), "follow the indices"),
        (_FETCH.format(brackets="()", order="futures"), "before you wait"),
    ],
    "EpochSamples": [
        (_EPOCH.format(write="self.epoch = epoch", read="int(self.epoch)"), "still saw epoch 0"),
        (_EPOCH.format(write="self.epoch[0] = epoch", read="self.epoch"), "plain `int`"),
    ],
    "PackedRecords": [
        ("PackedRecords = lambda records: np.array(records, dtype=object)", "object array"),
        (_PACKED.format(convert=".tolist()", minus=" - 1"), "or of offsets"),
        (_PACKED.format(convert="", minus=""), "Count the records"),
        (
            """
            class PackedRecords:
                def __init__(self, records):
                    self.text, self.count = json.dumps(records), len(records)
                def __len__(self):
                    return self.count
                def __getitem__(self, i):
                    return json.loads(self.text)[i]
            """,
            "unpacks them all",
        ),
    ],
}

RIGHT = {
    "RecordReader": [_READER.format(lock="self.lock", offset="self.size * index")],
    "fetch_in_threads": [_FETCH.format(brackets="[]", order="futures")],
    "EpochSamples": [_EPOCH.format(write="self.epoch[0] = epoch", read="self.epoch.item()")],
    "PackedRecords": [_PACKED.format(convert="", minus=" - 1")],
}
