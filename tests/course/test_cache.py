import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from loaderlab.course.cache import cached_folder
from loaderlab.lessons.common.images import shapes


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LOADERLAB_CACHE", str(tmp_path / "caché one"))


def test_simultaneous_callers_build_once():
    builds = []

    def build(folder):
        builds.append(folder)
        (folder / "file").write_text("whole", encoding="utf-8")

    with ThreadPoolExecutor(4) as pool:
        folders = list(pool.map(lambda _: cached_folder("shared", build), range(4)))
    assert len(builds) == 1 and {(f / "file").read_text(encoding="utf-8") for f in folders} == {
        "whole"
    }


def test_a_kill_while_writing_leaves_nothing_wrong():
    script = (
        "import os; from loaderlab.course.cache import cached_folder;"
        "cached_folder('killed', lambda f: ((f / 'half').write_text('x'), os._exit(9)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    folder = cached_folder(
        "killed", lambda draft: (draft / "whole").write_text("x", encoding="utf-8")
    )
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_an_unusable_cache_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LOADERLAB_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(OSError, match="Set LOADERLAB_CACHE"):
        shapes(1)
