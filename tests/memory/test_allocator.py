import os
import subprocess
import sys

import pytest

from loaderlab import memory
from loaderlab.memory import raw

pytestmark = pytest.mark.skipif(
    bool(raw.unknown_layout() or memory.size_classes().unavailable or sys.flags.dev_mode),
    reason="needs plain pymalloc",
)


@pytest.mark.parametrize(("length", "expected"), [(7, [48]), (479, [512]), (480, [])])
def test_a_request_lands_in_its_size_class(length, expected):
    before = memory.size_classes()
    kept = [bytes(length) for _ in range(10_000)]
    assert list(memory.size_classes().gained(before, at_least=9_000)) == expected
    assert [size for size in [memory.pool_blocks(kept[0]).block_size] if size] == expected


def test_the_report_is_captured_and_stderr_restored(capfd):
    sizes = memory.size_classes()
    os.write(2, b"after")
    assert capfd.readouterr().err == "after"
    assert [c.block_size for c in sizes.classes] == list(range(16, 513, 16))
    assert all(c.used + c.free == c.pools * (16336 // c.block_size) for c in sizes.classes)


def test_each_object_is_found_once_in_a_pool_of_its_size():
    floats = [i + 0.5 for i in range(100_000)]
    found = memory.arena_map([*floats, *floats[:5], None, bytes(5000)])
    pools = [pool for arena in found.arenas for pool in arena.pools if pool.yours]
    assert (sum(pool.yours for pool in pools), found.outside) == (100_000, 2)
    assert all(pool.block_size == 32 and pool.yours <= pool.used <= 510 for pool in pools)
    assert all(len(arena.pools) in (63, 64) for arena in found.arenas)
    assert len(found.arenas) <= memory.size_classes().arenas


def test_many_arenas_make_a_small_picture():
    blobs = [bytes(479) for _ in range(40_000)]
    picture = memory.arena_map(blobs).picture()
    assert "10 of the" in picture.text and len(picture.html) < 200_000


def test_freed_blocks_show_in_their_pool():
    blobs = [bytes(479) for _ in range(5000)]
    target = blobs[-200]
    neighbours = [i for i, blob in enumerate(blobs) if id(blob) >> 14 == id(target) >> 14]
    assert memory.pool_blocks(target, blobs).blocks.count("yours") == len(neighbours)
    freed = [i for i in neighbours if blobs[i] is not target][:4]
    for i in freed:
        blobs[i] = None
    blocks = memory.pool_blocks(target, blobs).blocks
    assert len(blocks) == 31 and blocks.count("yours") == len(neighbours) - len(freed)
    assert "freed" in blocks


def test_an_object_outside_the_pools_says_so():
    found = memory.pool_blocks("<b>" * 1000)
    assert found.blocks == () and "no pool" in repr(found) and "<b>" not in found.picture().html
    assert "0 objects" in repr(memory.arena_map([]))


def test_items_made_on_the_spot_are_refused():
    with pytest.raises(TypeError, match="not a range"):
        memory.arena_map(range(10))


def test_another_allocator_is_explained():
    script = "from loaderlab import memory as m; print(m.size_classes(), m.arena_map([1.5]))"
    environment = os.environ | {"PYTHONMALLOC": "malloc"}
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=environment, encoding="utf-8"
    )
    assert output.count("does not use pymalloc") == 2


def test_what_others_write_during_the_report_is_passed_on(monkeypatch, capfd):
    def report(real=sys._debugmallocstats):
        os.write(2, b"before\n")
        real()
        os.write(2, b"after\n")

    monkeypatch.setattr(sys, "_debugmallocstats", report)
    assert memory.size_classes().threshold == 512
    assert capfd.readouterr().err == "before\nafter\n"
