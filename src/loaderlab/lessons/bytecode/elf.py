"""Which libraries a Linux shared library asks the dynamic loader for, read from its file."""

import struct
from pathlib import Path

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_SECTION = struct.Struct("<4xI16xQQI")  # of a section header: type, offset, size, linked section
_DYNAMIC, _NEEDED = 6, 1  # SHT_DYNAMIC and DT_NEEDED in elf.h


def needed_libraries(path: Path) -> list[str]:
    """What ``readelf -d`` lists as NEEDED. Learners' machines often lack that program."""
    with open(path, "rb") as file:

        def read(offset: int, size: int) -> bytes:
            if offset + size > path.stat().st_size:
                raise ValueError(f"{path.name} is cut short, or is not a library.")
            file.seek(offset)
            return file.read(size)

        header = read(0, 64)
        if not header.startswith(_ELF_64_LITTLE_ENDIAN):
            raise ValueError(f"{path.name} is not a 64-bit little-endian ELF library.")
        table, entry_size, count = struct.unpack_from("<Q10xHH", header, 40)
        sections = [
            _SECTION.unpack(read(table + i * entry_size, _SECTION.size)) for i in range(count)
        ]
        for kind, offset, size, link in sections:
            if kind == _DYNAMIC:
                names = read(*sections[link][1:3])
                entries = struct.iter_unpack("<qQ", read(offset, size))
                starts = [start for tag, start in entries if tag == _NEEDED]
                return [names[start : names.index(0, start)].decode() for start in starts]
    return []
