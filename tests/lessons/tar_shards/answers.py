"""Other right answers and plausible wrong ones for lesson 10."""

INDEX_TAR = """
def index_tar(file):
    index, offset = {{}}, 0
    while True:
        file.seek(offset)
        header = file.read(512)
        if {stop}:
            return index
        size = int(header[124:135], {base})
        index[header[:100].rstrip(b"\\0"){decode}] = ({start}, size)
        {extra}
        offset += {step}
"""


def index_tar(**changes):
    parts = {"stop": "not any(header)", "base": 8, "decode": ".decode()", "start": "offset + 512"}
    parts |= {"extra": "", "step": "512 + size + -size % 512"}
    return INDEX_TAR.format(**parts | changes)


TAR_SAMPLES = """
class TarSamples:
    def __init__(self, path, index):
        self.path, groups = path, {{}}
        {setup}
        for name, place in index.items():
            at = name.{find}(".")
            groups.setdefault(name[:at], {{}})[name[at{skip}:]] = place
        self.groups = {order}(groups.items())

    def __len__(self):
        return len(self.groups)

    def __getitem__(self, i):
        key, fields = self.groups[i]
        return {{"__key__": key}} | {{field: self.read(*fields[field]) for field in fields}}

    def read(self, offset, size):
        {read}
"""


READ = 'with open(self.path, "rb") as file: file.seek(offset); return file.read(%s)'
SCAN_AGAIN = (
    "with tarfile.open(self.path) as tar: "
    "return next(tar.extractfile(m).read() for m in tar if m.offset_data == offset)"
)

# As WebDataset groups members: a new key starts a new sample.
NEIGHBOURS_ONLY = """
from itertools import groupby
class TarSamples:
    def __init__(self, path, index):
        self.path = path
        runs = groupby(index.items(), lambda member: split_name(member[0])[0])
        self.groups = [(key, list(run)) for key, run in runs]

    def __len__(self):
        return len(self.groups)

    def __getitem__(self, i):
        key, run = self.groups[i]
        raw = self.path.read_bytes()
        return {"__key__": key} | {split_name(n)[1]: raw[at : at + size] for n, (at, size) in run}
"""


def tar_samples(**changes):
    parts = {"setup": "", "find": "index", "skip": "", "order": "list"}
    parts["read"] = READ % "size"
    return TAR_SAMPLES.format(**parts | changes)


def chunked(*lines):
    head = "import random\ndef chunked_order(count, chunk, seed):\n    rng = random.Random(seed)"
    return "\n    ".join([head, *lines])


def fetch(*lines):
    return "\n    ".join(["def fetch_member(s3, bucket, key, offset, size):", *lines])


CHUNKS = "chunks = [list(range(count))[at : at + chunk] for at in range(0, count, chunk)]"
MIX_INSIDE = "return [i for c in chunks for i in rng.sample(c, len(c))]"
GET = "s3.get_object(Bucket=bucket, Key=key, Range=f'bytes={offset}-{offset + size%s}')['Body']"

WRONG = {
    "next_header": [
        ("def next_header(offset, size): return offset + 512 + size", "What follows the data"),
        ("def next_header(offset, size): return offset + 512 * (size // 512 + 2)", "exactly"),
        ("def next_header(offset, size): return offset + size + -size % 512", "header's own block"),
        ("def next_header(offset, size): return 512 + size + -size % 512", "itself begin"),
        ("def next_header(offset, size): return offset + 512 + size / 512 * 512", "gives floats"),
        (
            "def next_header(offset, size): return offset + 1024 + max(size - 1, 0) // 512 * 512",
            "or no data",
        ),
    ],
    "index_tar": [
        (index_tar(start="offset"), "where the header begins"),
        (index_tar(base=10), "which base"),
        (index_tar(decode=""), "as a `str`"),
        (index_tar(stop="not header"), "end marker"),
        (index_tar(step="0"), "still reading"),
        (index_tar(extra="file.read(size)"), "`seek` past the data"),
        (index_tar(extra="file.seek(0); file.read()"), "`seek` past the data"),
        (index_tar(extra="index = dict(sorted(index.items()))"), "order of the archive"),
        (index_tar(stop="not any(header) or not int(header[124:135], 8)"), "is missing"),
        (index_tar(start="512"), "its own header"),
        (index_tar(extra="index = {name: 0 for name in index}"), "`(offset, size)`"),
    ],
    "TarSamples": [
        (tar_samples(find="rindex"), "make 3 samples"),
        (tar_samples(skip=" + 1"), "keeps that dot"),
        (tar_samples(order="sorted"), "order of the archive"),
        (tar_samples(read=READ % ""), "exactly `size`"),
        (tar_samples(read=READ % "size" + ".hex()"), "asks for bytes"),
        (NEIGHBOURS_ONLY, "far apart"),
        (tar_samples(read=SCAN_AGAIN), "scans the tar again"),
        (tar_samples(read="return self.path.read_bytes()[offset:][:size]"), "only that sample"),
        (
            tar_samples(
                setup="import os; self.os, self.descriptor = os, os.open(path, os.O_RDONLY)",
                read="self.os.lseek(self.descriptor, offset, 0); "
                "return self.os.read(self.descriptor, size)",
            ),
            "keeps a file open",
        ),
        (
            tar_samples(setup="import functools; self.read = functools.cache(self.read)"),
            "that sample was read",
        ),
        (
            tar_samples(
                setup="self.file = open(path, 'rb')",
                read="self.file.seek(offset); return self.file.read(size)",
            ),
            "keeps a file open",
        ),
        (
            tar_samples(
                setup="self.raw = path.read_bytes()", read="return self.raw[offset:][:size]"
            ),
            "kept in memory",
        ),
    ],
    "chunked_order": [
        (chunked("return rng.sample(range(count), count)"), "Finish one chunk"),
        (chunked(CHUNKS, MIX_INSIDE), "stored order"),
        (chunked(CHUNKS, "rng.shuffle(chunks)", "return sum(chunks, [])"), "inside of each"),
        (chunked("count -= count % chunk", CHUNKS, MIX_INSIDE), "shorter chunk"),
        (chunked(CHUNKS, "random.shuffle(chunks)", MIX_INSIDE), "same seed"),
        (chunked("rng = random.Random(1)", CHUNKS, "rng.shuffle(chunks)", MIX_INSIDE), "next seed"),
        (chunked(CHUNKS, "chunks.reverse()", MIX_INSIDE), "the three chunks in only 1"),
        (chunked(CHUNKS, "rng.shuffle(chunks)", "return chunks"), "flat list"),
        (
            chunked(
                CHUNKS,
                "rng.shuffle(chunks)",
                "return [i for c in chunks for i in random.Random(seed).sample(c, len(c))]",
            ),
            "only once",
        ),
        (
            chunked(
                CHUNKS,
                "chunks[: count // chunk] = rng.sample(chunks[: count // chunk], count // chunk)",
                MIX_INSIDE,
            ),
            "including the last",
        ),
    ],
    "fetch_member": [
        (fetch(f"return {GET % ''}.read()"), "includes both"),
        (fetch(f"return {GET % ' - 1'}"), "`read()` the reply"),
        (fetch(f"return {GET % ' - 1'}.read()"), "zero bytes"),
        (
            fetch("return s3.get_object(Bucket=bucket, Key=key)['Body'].read()[offset:][:size]"),
            "only the bytes that you need",
        ),
        (fetch(f"return {GET % ' - 1'}.read()[:size]"), "zero bytes"),
        (fetch(f"return {GET.replace('bytes=', '') % ' - 1'}.read()"), "`bytes=FIRST-LAST`"),
        (fetch(f"return {GET.replace('bytes', 'byte') % ' - 1'}.read()"), "`bytes=FIRST-LAST`"),
        (fetch("key = 'x.tar'", f"return {GET % ' - 1'}.read() if size else b''"), "NoSuchKey"),
    ],
}

RIGHT = {
    "next_header": [
        "def next_header(offset, size): return offset + 512 * (1 - (-size // 512))",
        """
        import numpy as np
        def next_header(offset, size): return offset + 512 + 512 * np.int64(np.ceil(size / 512))
        """,
    ],
    "index_tar": [
        index_tar(),
        """
        import tarfile
        def index_tar(file):
            return {m.name: [m.offset_data, m.size] for m in tarfile.open(fileobj=file)}
        """,
    ],
    "TarSamples": [tar_samples(), tar_samples(read=READ % "size" + " or bytearray()")],
    "chunked_order": [
        """
        import torch
        def chunked_order(count, chunk, seed):
            generator = torch.Generator().manual_seed(seed)
            chunks = torch.arange(count).split(chunk)
            for c in torch.randperm(len(chunks), generator=generator):
                yield from chunks[c][torch.randperm(len(chunks[c]), generator=generator)].tolist()
        """,
        """
        import numpy as np
        def chunked_order(n, size, s):
            rng = np.random.default_rng(s)
            places = rng.permutation(n // size + 1)[np.arange(n) // size]
            return np.argsort(places + rng.random(n))
        """,
    ],
    "fetch_member": [fetch(f"return {GET % ' - 1'}.read() if size else b''")],
}

READ_HEADER = "while any((header := file.read(512))): => while any((header := file.read(%d))):"
SIZE = r"size = int(header[124:136].rstrip(b'\x00'), 8) => size = int(header[%s].rstrip(%s), 8)"

EQUIVALENT = {
    "index_tar": {
        READ_HEADER % 511: "The last byte of a header is unused, and a seek follows each read.",
        READ_HEADER % 513: "The extra byte is not used, and after the end marker it is a zero too.",
        SIZE % ("124:135", r"b'\x00'"): "The last byte of the size field is not a digit.",
        SIZE % ("124:136", r"b'\x00x'"): "An octal number holds no x.",
    },
}
