import hashlib
import json
import shutil
from pathlib import Path

import pytest
from tar_files import numbered

from loaderlab.lessons.tar_shards.wids_command import widsindex


def test_it_writes_the_index_and_copies_nothing(tmp_path, monkeypatch):
    pytest.importorskip("wids")
    monkeypatch.setattr(shutil, "copyfile", lambda *paths: pytest.fail(f"copied {paths}"))
    data, here = numbered(tmp_path / "a b.tar", range(3)).read_bytes(), Path.cwd()
    widsindex("create 'a b.tar' -o index.json", tmp_path)
    md5 = hashlib.md5(data).hexdigest()
    assert json.loads((tmp_path / "index.json").read_text(encoding="utf-8"))["shardlist"] == [
        {"url": "a b.tar", "md5sum": md5, "nsamples": 3, "filesize": len(data)}
    ]
    assert Path.cwd() == here
