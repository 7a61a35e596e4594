"""The quick reader of plain headers gives what tarfile gives, and does most of the work."""

import random
import tarfile

import pytest
import webdataset

from loaderlab import TarDataset
from loaderlab.shards import headers, plain

NAMES = ["a.jpg", "./b.cls", "写真/猫.jpg", "\udce9.jpg", "dir/", "n" * 96 + ".jpg", "x\n9 y=.jpg"]
NAMES += ["d" * 90 + "/" + "e" * 40 + ".jpg", "f" * 600 + ".jpg", ""]
TYPES = [b"0"] * 24 + [b"\0", b"1", b"2", b"5", b"6", b"7", b"Z"]
RECORDS = [{}] * 12 + [{"atime": "1.5"}, {"size": "0"}, {"comment": "x"}, {"path": "p.jpg/"}]
# Where a header's fields begin and end, and where a pax record has its length and its keyword.
PLACES = [
    0,
    1,
    2,
    3,
    8,
    13,
    14,
    26,
    27,
    99,
    100,
    107,
    108,
    116,
    124,
    131,
    134,
    135,
    136,
    147,
    148,
    153,
    154,
    155,
]
PLACES += [156, 156, 257, 265, 329, 337, 344, 345, 499, 511]


def random_archive(rng):
    data, blocks = bytearray(), []
    format = rng.choice([tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
    for _ in range(rng.randint(1, 16)):
        if rng.random() < 0.02:
            data += tarfile.TarInfo.create_pax_global_header(rng.choice(RECORDS[-4:]))
        member = tarfile.TarInfo(
            rng.choice(NAMES[: -2 if format == tarfile.USTAR_FORMAT else None])
        )
        member.type, member.linkname = rng.choice(TYPES), rng.choice(["", "a.jpg"])
        member.mtime, member.pax_headers = (
            rng.choice([0, 1.25, 1766690000.123456]),
            rng.choice(RECORDS),
        )
        if member.type not in b"1256" and "size" not in member.pax_headers:
            member.size = rng.choice([0, 1, 511, 512, 513, 5000])
        header = member.tobuf(format, "utf-8", "surrogateescape")
        blocks += range(len(data), len(data) + len(header), 512)
        data += header + rng.randbytes(member.size) + bytes(-member.size % 512)
    return data + bytes(1024), blocks


def damage(rng, data, blocks):
    block = rng.choice(blocks)
    was_a_header = data[block + 257 : block + 262] == b"ustar"
    data[block + rng.choice(PLACES)] = rng.choice(b"\0\0  0178-_/=\nxLKSgD5\x80\xff")
    if was_a_header and rng.random() < 0.7:  # as from a faulty writer: the checksum is right
        total = tarfile.calc_chksums(data[block : block + 512])[0]
        data[block + 148 : block + 156] = b"%06o\0 " % total
    return data[: rng.randrange(len(data))] if rng.random() < 0.1 else data


def outcome(path, encoding):
    found = []
    with path.open("rb") as file:
        try:
            for *member, header in headers.walk(file, encoding, lambda _: None):
                found.append((*member, header and (header.type, header.linkname)))
        except headers.BadShard as error:
            found.append(str(error))
    return found


def test_both_paths_give_the_same_members_and_the_same_errors(tmp_path, monkeypatch):
    path, errors = tmp_path / "x.tar", 0
    for seed in range(1000):
        rng = random.Random(seed)
        data, blocks = random_archive(rng)
        path.write_bytes(damage(rng, data, blocks) if seed % 4 else data)
        encoding = rng.choice(sorted(plain.ENCODINGS))
        monkeypatch.setattr(plain, "BATCH", rng.choice([2, 1024]))
        monkeypatch.setattr(plain, "_WINDOW", rng.choice([1536, 4096, 65536]))
        quick = outcome(path, encoding)
        with monkeypatch.context() as slow:
            slow.setattr(headers, "ENCODINGS", ())
            assert quick == outcome(path, encoding), f"seed {seed}"
        errors += isinstance(quick[-1], str)
    assert 200 < errors < 800


@pytest.mark.parametrize("writer", ["ustar", "gnu", "pax", "webdataset"])
def test_ordinary_files_do_not_go_through_tarfile(tmp_path, monkeypatch, writer):
    path = tmp_path / "x.tar"
    keys = [f"{folder}{n}" for folder in ("", "猫/", "d" * 120 + "/") for n in range(20)]
    if writer == "webdataset":
        with path.open("wb") as file, webdataset.TarWriter(file) as tar:
            for key in keys:
                tar.write({"__key__": key, "bin": b"1"})
    else:
        (tmp_path / "data").write_bytes(b"1")
        format = getattr(tarfile, f"{writer.upper()}_FORMAT")
        with tarfile.open(path, "w", format=format, encoding="utf-8") as tar:
            for key in keys:
                tar.add(tmp_path / "data", f"{key}.bin")
    calls, real = [], headers._next
    monkeypatch.setattr(headers, "_next", lambda tar: calls.append(tar) or real(tar))
    assert list(TarDataset(path)) == [{"__key__": key, ".bin": b"1"} for key in keys]
    assert len(calls) == 2  # the first member, and the end marker
