import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from loaderlab.lessons.bytecode.elf import needed_libraries
from loaderlab.lessons.bytecode.pictures import draw_links

EXTENSION, FOLDER = Path(torch._C.__file__), Path(torch.__file__).parent / "lib"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs ELF libraries")


@on_linux
@pytest.mark.skipif(not shutil.which("readelf"), reason="needs readelf")
@pytest.mark.parametrize("name", ["libtorch_python.so", "libtorch_global_deps.so"])
def test_it_agrees_with_readelf(name):
    listing = subprocess.check_output(["readelf", "-d", FOLDER / name], encoding="utf-8")
    assert needed_libraries(FOLDER / name) == re.findall(r"NEEDED.*\[(.*)\]", listing) != []


@on_linux
def test_the_picture_reaches_the_kernels_and_names_each_library_once():
    text = draw_links(EXTENSION, FOLDER).text
    assert text.count("libtorch_cpu.so") == text.count("libtorch_python.so") == 1


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "library"
    for content, words in [
        (b"MZ" * 50, "not a 64-bit"),
        (b"\x7fELF\2\1" + b"\1" * 90, "cut short"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=words):
            needed_libraries(path)


def test_other_platforms_are_told_why_there_is_no_picture(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "Not available here" in draw_links(EXTENSION, FOLDER).text
