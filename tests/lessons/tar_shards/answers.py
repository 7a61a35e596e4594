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
%%importable
import tarfile
class TarSamples:
    def __init__(self, path, index):
        self.path, groups = path, {{}}
        {setup}
        for name, place in index.items():
            at = name.{find}(".", {after})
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
    parts["after"] = 'name.rfind("/") + 1'
    parts["read"] = READ % "size"
    return TAR_SAMPLES.format(**parts | changes)


WRITE_SHARDS = """
def write_shards(samples, folder, per_shard):
    {order}
    paths = []
    for n, part in enumerate({parts}):
        members = [(s["__key__"] + f, s[f]) for s in part for f in {fields} if f != "__key__"]
        {extra}
        paths.append(folder / f"{name}.tar")
        paths[-1].write_bytes({content})
    return paths
"""
SLICES = "[samples[at : at + per_shard] for at in range(0, len(samples)%s, per_shard)]"
WITH_SHARD_WRITER = """
def write_shards(samples, folder, per_shard):
    import numpy as np
    with wds.ShardWriter(f"{folder}/%d.tar", maxcount=per_shard, verbose=0, encoder=False) as sink:
        for i in np.random.default_rng().permutation(len(samples)):
            sink.write({field.lstrip("."): data for field, data in samples[i].items()})
    return sorted(map(str, folder.iterdir()))
"""


def write_shards(**changes):
    parts = {"order": "samples = sorted(samples, key=lambda _: random.random())", "extra": ""}
    parts |= {"parts": SLICES % "", "fields": "s", "name": "{n}", "content": "pack(members)"}
    return WRITE_SHARDS.format(**parts | changes)


def streaming(stream, options="batch_size, num_workers=workers, persistent_workers=workers > 0"):
    head = "def stream_loader(urls, batch_size, workers):"
    return f"{head}\n    return DataLoader(wds.WebDataset(urls, {stream}, {options})"


def fetch(*lines):
    return "\n    ".join(["def fetch_member(s3, bucket, key, offset, size):", *lines])


COUNTS = "shardshuffle=100, detshuffle=True)"
GET = "s3.get_object(Bucket=bucket, Key=key, Range=f'bytes={offset}-{offset + size%s}')['Body']"

WRONG = {
    "index_tar": [
        (index_tar(start="offset"), "where the header begins"),
        (index_tar(base=10), "which base"),
        (index_tar(decode=""), "as a `str`"),
        (index_tar(decode='.decode("latin-1")'), "found the names"),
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
        (tar_samples(after=0), "after its last slash"),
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
    "write_shards": [
        (write_shards(order=""), "before you divide"),
        (write_shards(order="random.shuffle(samples)"), "Work on a copy"),
        (write_shards(extra="members.sort()"), "inside of the shards"),
        (write_shards(extra="random.shuffle(members)"), "must be neighbours"),
        (write_shards(fields='(".jpg", ".cls")'), "none of them"),
        (write_shards(parts=SLICES % " - per_shard + 1"), "the last one written"),
        (write_shards(name="shard"), "its own name"),
        (write_shards(parts="[samples]"), "wrote shards of"),
        (write_shards(content="gzip.compress(pack(members))"), "uncompressed"),
    ],
    "stream_loader": [
        (streaming("shardshuffle=100).shuffle(100)"), "changes the seed"),
        (streaming("shardshuffle=False).shuffle(1000, seed=0)"), "changes the seed"),
        (streaming(COUNTS), "What mixes"),
        (streaming(f"{COUNTS}.shuffle(100)", "batch_size, num_workers=workers"), "live on"),
        (streaming(f"{COUNTS}.shuffle(100)", "batch_size"), "with 0 workers"),
        (streaming(COUNTS, "batch_size, persistent_workers=True"), "needs num_workers > 0"),
        (streaming("shardshuffle=False, resampled=True).with_epoch(800)"), "each must come once"),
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
    "index_tar": [
        index_tar(),
        """
        import tarfile
        def index_tar(file):
            return {m.name: [m.offset_data, m.size] for m in tarfile.open(fileobj=file)}
        """,
    ],
    "TarSamples": [tar_samples(read=READ % "size" + " or bytearray()")],
    "write_shards": [write_shards(), WITH_SHARD_WRITER],
    "stream_loader": [
        streaming(
            f"{COUNTS}.shuffle(100, seed=0).batched(batch_size)",
            "None, num_workers=workers, persistent_workers=bool(workers)",
        )
    ],
    "fetch_member": [fetch(f"return {GET % ' - 1'}.read() if size else b''")],
}

READ_HEADER = "while any((header := file.read(512))): => while any((header := file.read(%d))):"
SIZE = r"size = int(header[124:136].rstrip(b'\x00'), 8) => size = int(header[%s].rstrip(%s), 8)"

BUFFER = "stream = wds.WebDataset(urls, shardshuffle=len(urls), detshuffle=True).shuffle(%d)"

EQUIVALENT = {
    "stream_loader": {
        f"{BUFFER % 100} => {BUFFER % size}": "The task asks for about 100." for size in (99, 101)
    },
    "index_tar": {
        READ_HEADER % 511: "The last byte of a header is unused, and a seek follows each read.",
        READ_HEADER % 513: "The extra byte is not used, and after the end marker it is a zero too.",
        SIZE % ("124:135", r"b'\x00'"): "The last byte of the size field is not a digit.",
        SIZE % ("124:136", r"b'\x00x'"): "An octal number holds no x.",
    },
}
