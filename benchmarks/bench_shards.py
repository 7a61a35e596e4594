"""TarDataset beside wids, loose files and bare os.pread. Exits 1 if a target is missed.

Method. A small sample is a .bin of 200 to 1,000 random bytes and a .cls; there are 100,000, once
in one ustar shard and once in 100. The photos are 240 JPEG files of 640 by 480 pixels in one shard.
The page cache is warm. Rivals read the same random indices and take turns, each figure is a median,
and every rival's bytes are compared with what was packed.

- Bare os.pread is one call a member, on open descriptors, with the offsets ready in a list. It
  builds no key and no dict, and does not check that the file is unchanged.
- wids has transformations=[] and its streams are read to bytes. "All shards open" raises lru_size
  and reads in place. "As shipped" keeps ten shards open; its cache folder is already filled.
- First sample: construct the dataset and read once. wids reads in place, so it pays for no copy.
  The first scans take turns with wids, also on 20,000 samples as other programs write them.
- The million members are empty, and each is a sample, which takes more memory than pairs do.
- Memory is what tracemalloc counts: retained after a read for the index, the peak for a scan.
- Reads and the growth of the scan are in CPU time, the kernel's included. Nothing waits for a disk,
  and other programs disturb it less than the clock. The first sample is on the clock.
"""

import contextlib
import gc
import io
import os
import random
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import webdataset
from PIL import Image
from timing import medians, report

from loaderlab import TarDataset
from loaderlab.lessons.common.images import shapes

SAMPLES = 100_000
READS = 2_000


class Packed:
    """Samples written to shards, with the offsets noted while writing."""

    def __init__(self, folder, samples, shards):
        folder.mkdir()
        self.folder, self.samples = folder, samples
        self.paths = [folder / f"{number:03d}.tar" for number in range(shards)]
        self.each = len(samples) // shards
        self.extents = []
        for number, path in enumerate(self.paths):
            with path.open("wb") as file:
                for i in range(number * self.each, (number + 1) * self.each):
                    self.extents.append([self._add(file, i, *item) for item in samples[i].items()])
                file.write(bytes(1024))

    @staticmethod
    def _add(file, i, field, data):
        header = tarfile.TarInfo(f"{i:08d}{field}")
        header.size = len(data)
        file.write(header.tobuf(tarfile.USTAR_FORMAT))
        offset = file.tell()
        file.write(data + bytes(-len(data) % 512))
        return len(data), offset

    def ours(self, fresh=False):
        if fresh:
            shutil.rmtree(self.folder / "indexes", ignore_errors=True)
        with contextlib.redirect_stderr(io.StringIO()):  # the progress line
            return TarDataset(self.paths, index_dir=self.folder / "indexes")

    def wids(self, as_shipped=False):
        import wids

        shards = [{"url": str(path), "nsamples": self.each} for path in self.paths]
        options = {"localname": str, "lru_size": len(shards)}
        if as_shipped:
            options = {"cache_dir": str(self.folder / "wids-cache")}
        with contextlib.redirect_stderr(io.StringIO()):
            return wids.ShardListDataset(shards, transformations=[], **options)

    def touch_every_shard(self, dataset):
        with contextlib.redirect_stdout(io.StringIO()):  # wids reports its miss rate
            for i in range(0, len(self.samples), self.each):
                dataset[i]
        return dataset


def time_reads(packed, theirs, reads, rounds, then=None):
    """Seconds a sample for each reader. Each is a function from an index to the sample's bytes."""
    picks = random.Random(0).sample(range(len(packed.samples)), reads)
    fields = list(packed.samples[0])
    one, two = fields
    ours, pread = packed.ours(), os.pread
    descriptors = [os.open(path, os.O_RDONLY) for path in packed.paths]
    where = [(descriptors[i // packed.each], *a, *b) for i, (a, b) in enumerate(packed.extents)]
    loose = packed.folder / "loose"
    loose.mkdir(exist_ok=True)
    for i in picks:
        for field, data in packed.samples[i].items():
            (loose / f"{i:08d}{field}").write_bytes(data)

    def from_ours(i):
        sample = ours[i]
        return sample[one], sample[two]

    def from_wids(i):
        sample = theirs[i]
        return sample[one].read(), sample[two].read()

    def from_loose(i):
        with open(f"{loose}/{i:08d}{one}", "rb") as a, open(f"{loose}/{i:08d}{two}", "rb") as b:
            return a.read(), b.read()

    def from_pread(i):
        descriptor, size_a, offset_a, size_b, offset_b = where[i]
        return pread(descriptor, size_a, offset_a), pread(descriptor, size_b, offset_b)

    def cpu_seconds(read):
        began = time.process_time()
        for i in picks:
            sample = read(i)
            if then:
                then(sample[0])
        return time.process_time() - began

    readers = {"TarDataset": from_ours, "wids": from_wids, "loose": from_loose, "pread": from_pread}
    with contextlib.redirect_stdout(io.StringIO()):
        for name, read in readers.items():
            if any(read(i) != tuple(packed.samples[i].values()) for i in picks):
                sys.exit(f"{name} returned wrong bytes")
        turns = [{name: cpu_seconds(read) for name, read in readers.items()} for _ in range(rounds)]
    seconds = {name: statistics.median(turn[name] for turn in turns) for name in readers}
    for descriptor in descriptors:
        os.close(descriptor)
    print("  µs a sample: " + ", ".join(f"{k} {v / reads * 1e6:,.1f}" for k, v in seconds.items()))
    return seconds


def small_reads(packed):
    print(f"Small samples in {len(packed.paths)} shard(s), all open")
    seconds = time_reads(packed, packed.touch_every_shard(packed.wids()), READS, rounds=21)
    ours = seconds["TarDataset"]
    yield report("read / wids with all shards open", ours / seconds["wids"], at_most=0.5)
    yield report("read / bare os.pread", ours / seconds["pread"], at_most=2)
    yield report("read / loose files", ours / seconds["loose"])


def full_shuffle(packed):
    print("Full shuffle over 100 shards, wids as shipped")
    theirs = packed.touch_every_shard(packed.wids(as_shipped=True))
    seconds = time_reads(packed, theirs, reads=60, rounds=3)
    yield report("times faster than wids", seconds["wids"] / seconds["TarDataset"], at_least=100)


def photos(packed):
    for title, then in (("raw", None), ("decoded", lambda b: Image.open(io.BytesIO(b)).load())):
        print(f"Photos, {title}")
        seconds = time_reads(packed, packed.wids(), reads=60, rounds=7, then=then)
        for rival in ("wids", "loose"):
            yield report(f"{title} read / {rival}", seconds["TarDataset"] / seconds[rival])


def traced(make):
    """Bytes that are retained while the result lives, and the peak on the way."""
    gc.collect()
    tracemalloc.start()
    result = make()
    gc.collect()
    memory = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return memory


def scan_seconds(packed):
    """Of CPU time."""
    began = time.process_time()
    packed.ours(fresh=True)[0]
    return time.process_time() - began


def first_samples(packed):
    rivals = {"scan": lambda: packed.ours(fresh=True), "ours": packed.ours, "wids": packed.wids}
    return medians({name: lambda make=make: make()[0] for name, make in rivals.items()}, rounds=5)


def indexing(large, small):
    print("Indexing 100,000 samples in one shard")
    growth = []
    for _ in range(3):  # small scans on both sides of a large one, in case the machine drifts
        tenths = [scan_seconds(small) for _ in range(2)]
        cpu = scan_seconds(large)
        tenths += [scan_seconds(small) for _ in range(2)]
        growth.append(cpu / statistics.mean(tenths))
    growth, first = statistics.median(growth), first_samples(large)
    scan = first["scan"]
    print(
        f"  first sample, ms: saved index {first['ours'] * 1e3:,.1f}, "
        f"first scan {scan * 1e3:,.0f}, wids {first['wids'] * 1e3:,.0f}"
    )
    yield report("first sample, saved index / wids", first["ours"] / first["wids"], at_most=0.02)
    yield report("first sample, first scan / wids", scan / first["wids"], at_most=0.8)
    ours, _ = traced(lambda: large.touch_every_shard(large.ours()))
    theirs, _ = traced(lambda: large.touch_every_shard(large.wids()))
    peaks = [traced(lambda p=packed: p.ours(fresh=True))[1] for packed in (large, small)]
    print(
        f"  MB: index {ours / 1e6:.1f}, wids {theirs / 1e6:.1f}, scan's peak {peaks[0] / 1e6:.1f}"
    )
    yield report("index memory / wids", ours / theirs, at_most=0.15)
    yield report("time to index 100,000 samples / 10,000", growth, at_most=12)
    yield report("peak memory to index 100,000 samples / 10,000", peaks[0] / peaks[1], at_most=12)


def other_writers(packed):
    """These write over the shard, so ``packed`` is good for nothing else."""
    print("First scan of 20,000 samples as other programs write them")
    [path], loose = packed.paths, packed.folder / "loose"
    with tarfile.open(path) as tar:
        names = tar.getnames()
    loose.mkdir()
    for name, data in zip(names, (d for s in packed.samples for d in s.values()), strict=True):
        (loose / name).write_bytes(data)

    def with_tarfile():
        with tarfile.open(path, "w") as tar:  # each member gets a pax header for its float mtime
            for name in names:
                tar.add(loose / name, name)

    def with_webdataset():
        with path.open("wb") as file, webdataset.TarWriter(file, encoder=False) as writer:
            for i, sample in enumerate(packed.samples):
                writer.write({"__key__": f"{i:08d}"} | {k[1:]: v for k, v in sample.items()})

    def with_tar():
        command = ["tar", "cf", path, "-T", "-"]
        subprocess.run(command, input="\n".join(names).encode(), cwd=loose, check=True)

    writers = {"tarfile": with_tarfile, "TarWriter": with_webdataset, "tar cf": with_tar}
    for name, write in writers.items():
        write()
        first = first_samples(packed)
        yield report(f"first scan / wids, {name}", first["scan"] / first["wids"], at_most=0.8)


def million_members(folder):
    print("Indexing 1,000,000 members")
    packed = Packed(folder, [{".bin": b""}] * 1_000_000, shards=1)
    _, peak = traced(lambda: packed.ours(fresh=True))
    yield report("peak memory, MB", peak / 1e6, at_most=200)


def main():
    if sys.platform == "win32":
        print("Tar shards: skipped, because Windows has neither wids nor os.pread.")
        return 0
    warnings.simplefilter("ignore", ResourceWarning)
    rng = random.Random(0)
    small = [
        {".bin": rng.randbytes(rng.randint(200, 1000)), ".cls": b"%d" % (i % 1000)}
        for i in range(SAMPLES)
    ]
    jpegs = [{".jpg": p.read_bytes(), ".cls": b"%d" % c} for p, c in shapes(240, (640, 480))]
    with tempfile.TemporaryDirectory() as scratch:
        one = Packed(Path(scratch, "one"), small, shards=1)
        hundred = Packed(Path(scratch, "hundred"), small, shards=100)
        tenth = Packed(Path(scratch, "tenth"), small[: SAMPLES // 10], shards=1)
        gc.freeze()  # or each collection during a scan would also walk the benchmark's own data
        met = [
            *indexing(one, tenth),
            *other_writers(Packed(Path(scratch, "others"), small[:20_000], shards=1)),
            *million_members(Path(scratch, "million")),
            *small_reads(one),
            *small_reads(hundred),
            *full_shuffle(hundred),
            *photos(Packed(Path(scratch, "photos"), jpegs, shards=1)),
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
