"""Save an index and load it again. It is only a cache, so a damaged one counts as missing.

The format is described in docs/tar-dataset.md. It holds numbers and JSON, and nothing that runs.
"""

import hashlib
import json
import os
import struct
import sys
import zlib
from array import array
from pathlib import Path

from loaderlab.files import atomic_write, cache_folder
from loaderlab.shards.files import Stamp
from loaderlab.shards.grouping import FieldSet
from loaderlab.shards.index import Index

MAGIC = b"LLTARIDX"
VERSION = 4  # raise it whenever the layout changes, or the rules that turn members into samples
_PREFIX = struct.Struct("<8sIIQ")  # magic, version, CRC-32 of the rest, length of the JSON
_ARRAYS = ("offsets", "sizes", "fields")
_IN_HEADER = ("field_names", "shared_fields", "runs", "repeated", "ambiguous")


def default_folder() -> Path:
    return cache_folder() / "tar-indexes"


def place_for(shard: Path, encoding: str, folder: Path, *options: str) -> Path:
    """Named after the whole path, so that equal base names in two folders do not collide."""
    identity = os.fsencode("\0".join([os.path.realpath(shard), encoding, *options]))
    return folder / f"{hashlib.sha256(identity).hexdigest()[:32]}.idx"


def save(index: Index, stamp: Stamp, place: Path) -> None:
    arrays = [getattr(index, name) for name in _ARRAYS]
    header = {
        "stamp": stamp,
        "byteorder": sys.byteorder,
        "rows": [index.row_format, len(index.rows)],
        "arrays": [(numbers.typecode, len(numbers)) for numbers in arrays],
        "field_sets": index.field_sets,
        **{name: getattr(index, name) for name in _IN_HEADER},
    }
    text = json.dumps(header).encode()
    body = [text, index.rows, *arrays, index.keys.encode(errors="surrogatepass")]
    checksum = 0
    for part in body:  # not joined, which would be another copy of the whole index
        checksum = zlib.crc32(part, checksum)
    place.parent.mkdir(parents=True, exist_ok=True)
    # No fsync: a file that a power cut leaves incomplete fails its checksum and is rebuilt.
    with atomic_write(place) as file:
        file.writelines([_PREFIX.pack(MAGIC, VERSION, checksum, len(text)), *body])


def load(place: Path, stamp: Stamp) -> Index | None:
    """The saved index, unless it is missing, damaged, of another version, or out of date."""
    try:
        return _parse(place.read_bytes(), stamp)
    except (OSError, struct.error, ValueError, LookupError, TypeError):
        return None


def _parse(data: bytes, stamp: Stamp) -> Index | None:
    magic, version, checksum, at = _PREFIX.unpack_from(data)
    body = memoryview(data)[_PREFIX.size :]
    if (magic, version, checksum) != (MAGIC, VERSION, zlib.crc32(body)):
        return None
    header = json.loads(bytes(body[:at]))
    if tuple(header["stamp"]) != stamp or header["byteorder"] != sys.byteorder:
        return None
    row_format, length = header["rows"]
    rows, at = bytes(body[at : at + length]), at + length
    parts = {name: header[name] for name in _IN_HEADER}
    for name, (typecode, length) in zip(_ARRAYS, header["arrays"], strict=True):
        end = at + length * array(typecode).itemsize
        parts[name], at = array(typecode, bytes(body[at:end])), end
    return Index(
        rows=rows,
        row_format=row_format,
        **parts,
        keys=str(body[at:], "utf-8", "surrogatepass"),
        field_sets=[FieldSet(*entry) for entry in header["field_sets"]],
    )
