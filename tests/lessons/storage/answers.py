from loaderlab.lessons.storage import PAGE_SIZE


def pages(start="header + i * size", covered="range(start, start + size)", kind="set"):
    return f"""
    def pages_of_samples(indices, size, header, page_size):
        starts = [{start} for i in indices]
        return {kind}(byte // page_size for start in starts for byte in {covered})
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


WRONG = {
    "pages_of_samples": [
        (pages(covered="[start]"), "every page from its first byte to its last"),
        (pages(covered="[start, start + size - 1]"), "every page from its first byte to its last"),
        (pages(covered="range(start, start + size + 1)"), "`size - 1` bytes after"),
        (pages(start="i * size"), "The header moves"),
        (pages(kind="list"), "a set of page numbers"),
        (pages().replace("// page_size", f"// {PAGE_SIZE}"), "the argument `page_size`"),
    ],
    "NpyRows": [
        (npy(load="np.load(self.path)"), "Map the file"),
        (npy(row="np.array(self.array)[i]"), "Map the file"),
        (npy(row="self.array[i]"), "read-only"),
        (npy('np.load(self.path, mmap_mode="c")', "self.array[i]"), "changed in place"),
        (npy('np.load(self.path, mmap_mode="r+")', "self.array[i]"), "changed in place"),
        (npy(state="return vars(self)"), "Is the map still on `self`"),
        (npy(state='return {"path": self.path}'), "in a spawned worker"),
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
        (fetch(size="reader.metadata.row_group(0).num_rows"), "With row groups of [2, 5, 1]"),
    ],
    "PerProcess": [
        (holder(stale="self.handle is None"), "gave the main process's handle"),
        (holder(stale="True"), "the same handle twice"),
        (holder(start="opener()"), "Wait for the first"),
        (holder(state="return vars(self)"), "Pickle cannot send an open file"),
        (holder(state="self.handle = self.pid = None; return vars(self)"), "a second handle"),
        (holder(state='return vars(self) | {"handle": None}'), "its process id too"),
        (holder(magic=""), "Keep the `%%importable` line"),
    ],
}
RIGHT = {
    "pages_of_samples": [
        pages(),
        pages(covered="np.arange(start, start + size)", kind="frozenset"),
    ],
    "NpyRows": [
        npy(),
        npy(state="self.array = None; return vars(self)"),
        """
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
                row = np.fromfile(self.path, self.dtype, count, offset=offset)
                return row.reshape(self.shape[1:])
        """,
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
