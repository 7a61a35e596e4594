def streaming(
    groups="shuffled(groups[start::step])",
    rows="shuffled(rows)",
    rng="random",
    options="batch_size, num_workers=workers",
):
    return f"""
    %%importable
    import random, torch, pyarrow.parquet as pq
    class Stream(torch.utils.data.IterableDataset):
        def __init__(self, path):
            self.path, self.rng = path, random.Random(0)
        def __iter__(self):
            info, file = torch.utils.data.get_worker_info(), pq.ParquetFile(self.path)
            rng = {rng}
            start, step = (info.id, info.num_workers) if info else (0, 1)
            groups, shuffled = range(file.num_row_groups), lambda x: rng.sample(x, len(x))
            for group in {groups}:
                rows = file.read_row_group(group).to_pylist()
                yield from {rows}
    def parquet_loader(path, batch_size, workers):
        return torch.utils.data.DataLoader(Stream(path), {options})
    """


def npy(load='np.load(self.path, mmap_mode="r")', row="self.array[i].copy()", state=None):
    state = state or 'return {"path": self.path, "array": None}'
    return f"""
    %%importable
    import numpy as np
    class NpyRows:
        def __init__(self, path):
            self.path, self.array = path, None
        def open(self):
            if self.array is None:
                self.array = {load}
            return self.array
        def __len__(self):
            return len(self.open())
        def __getitem__(self, i):
            self.open()
            return {row}
        def __getstate__(self):
            {state}
    """


def fetch(
    groups="{places[i][0] for i in indices}",
    columns='["image"]',
    order="indices",
    value=".as_py()",
    size="reader.metadata.row_group(g).num_rows",
):
    return f"""
    def fetch_rows(reader, indices):
        places = [(g, row) for g in range(reader.num_row_groups) for row in range({size})]
        read = {{g: reader.read_row_group(g, columns={columns}) for g in {groups}}}
        return [read[places[i][0]]["image"][places[i][1]]{value} for i in {order}]
    """


def holder(start="None", stale="self.pid != os.getpid()", state=None, magic="%%importable"):
    state = state or 'return vars(self) | {"handle": None, "pid": None}'
    return f"""
    {magic}
    import os
    class PerProcess:
        def __init__(self, opener):
            self.opener, self.handle, self.pid = opener, {start}, None
        def get(self):
            if {stale}:
                self.handle, self.pid = self.opener(), os.getpid()
            return self.handle
        def __getstate__(self):
            {state}
    """


FROM_THE_BYTES = """
%%importable
import numpy as np
class NpyRows:
    def __init__(self, path):
        self.path = str(path)
        mapped = np.load(path, mmap_mode="r")
        self.shape, self.dtype, self.header = mapped.shape, mapped.dtype, mapped.offset
    def __len__(self):
        return self.shape[0]
    def __getitem__(self, i):
        count = int(np.prod(self.shape[1:]))
        offset = self.header + i * count * self.dtype.itemsize
        return np.fromfile(self.path, self.dtype, count, offset=offset).reshape(self.shape[1:])
"""
SETDEFAULT = """
%%importable
import os
class PerProcess:
    def __init__(self, opener):
        self.opener, self.handles = opener, {}
    def get(self):
        return self.handles.setdefault(os.getpid(), self.opener())
    def __reduce__(self):
        return PerProcess, (self.opener,)
"""

WRONG = {
    "parquet_loader": [
        (streaming(groups="shuffled(groups)"), "exactly one worker"),
        (streaming(groups="shuffled(groups)[start::step]"), "exactly one worker"),
        (streaming("shuffled(groups)", "shuffled(rows[start::step])"), "Share out whole groups"),
        (streaming(groups="groups[start::step]"), "groups in the same order"),
        (streaming(rows="rows"), "rows in the same order"),
        (streaming(rng="self.rng"), "new copies in each epoch"),
        (streaming(rows="[tuple(row.values()) for row in rows]"), "a collated dict"),
        (streaming(options="batch_size"), "`num_workers=0`"),
        (streaming(options="num_workers=workers"), "get `batch_size`?"),
        (streaming(options="batch_size, drop_last=True"), "any batch dropped"),
    ],
    "NpyRows": [
        (npy(load="np.load(self.path)"), "Map the file"),
        (npy(row="np.array(self.array)[i]"), "Map the file"),
        (npy(row="self.array[i]"), "read-only"),
        (npy('np.load(self.path, mmap_mode="c")', "self.array[i]"), "changed in place"),
        (npy('np.load(self.path, mmap_mode="r+")', "self.array[i]"), "changed in place"),
        (npy(state="return vars(self)"), "Is the map still on `self`"),
        (npy(state='return {"path": self.path}'), "in a spawned worker"),
        (FROM_THE_BYTES, "shape `(4, 3)`"),
        (npy(row="self.array[i].tolist()"), "a NumPy array"),
        (npy(load='np.memmap(self.path, mode="r")'), "It has 5 rows"),
        (
            npy(state="del self.array; return vars(self) | {'array': None}"),
            "after the dataset was pickled",
        ),
        (
            npy()
            + """
        def __setstate__(self, state):
            self.path, self.array = state["path"], np.load(state["path"])
            """,
            "the copy in a spawned worker allocated",
        ),
    ],
    "fetch_rows": [
        (fetch(groups="[places[i][0] for i in indices]"), "2 reads of row group 0"),
        (fetch(groups="range(reader.num_row_groups)"), "which has none of these rows"),
        (fetch(columns="None"), "also read the column `label`"),
        (fetch(order="sorted(indices)"), "Keep the order"),
        (fetch(order="dict.fromkeys(indices)"), "and its repeats"),
        (fetch(value=""), "not `bytes`"),
        (fetch(size="reader.metadata.row_group(0).num_rows"), "With row groups of `[2, 5, 1]`"),
    ],
    "PerProcess": [
        (holder(stale="self.handle is None"), "gave the main process's handle"),
        (holder(stale="True"), "the same handle twice"),
        (SETDEFAULT, "calls `opener` each time"),
        (holder(start="opener()"), "Wait for the first"),
        (holder(state="return vars(self)"), "Pickle cannot send an open file"),
        (holder(state="self.handle = self.pid = None; return vars(self)"), "a second handle"),
        (holder(state='return vars(self) | {"handle": None}'), "its process id too"),
        (holder(magic=""), "Keep the `%%importable` line"),
    ],
}
RIGHT = {
    "parquet_loader": [
        streaming(options="batch_size, num_workers=workers, persistent_workers=workers > 0"),
        streaming(
            "shuffled(groups)[start::step]",
            rng="random.Random(info.seed - info.id) if info else random",
        ),
    ],
    "NpyRows": [
        npy(),
        npy(state="self.array = None; return vars(self)"),
    ],
    "fetch_rows": [
        fetch(),
        """
        def fetch_rows(reader, indices):
            sizes = [reader.metadata.row_group(g).num_rows for g in range(reader.num_row_groups)]
            owners = np.repeat(range(len(sizes)), sizes).tolist()
            groups = sorted({owners[i] for i in indices})
            rows = [row for row, group in enumerate(owners) if group in groups]
            images = reader.read_row_groups(groups, columns=["image"])["image"].to_pylist()
            return [images[rows.index(i)] for i in indices]
        """,
    ],
    "PerProcess": [
        holder(),
        holder(
            stale="self.handle is None or self.pid != os.getpid()",
            state='return vars(self) | {"handle": None}',
        ),
        """
        %%importable
        from os import getpid
        class PerProcess:
            def __init__(self, opener):
                self.opener, self.handles = opener, {}
            def get(self):
                if getpid() not in self.handles:
                    self.handles[getpid()] = self.opener()
                return self.handles[getpid()]
            def __reduce__(self):
                return PerProcess, (self.opener,)
        """,
    ],
}
GROUPS = "np.searchsorted(starts, indices, side='right') - 1"
EQUIVALENT = {
    "fetch_rows": {
        f"groups = ({GROUPS}).tolist() => groups = {GROUPS}": (
            "pyarrow takes a NumPy integer as the number of a row group too."
        ),
    },
}
