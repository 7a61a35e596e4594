import pytest

from loaderlab import resources


@pytest.fixture
def container(tmp_path, monkeypatch):
    def make(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")

    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "MEMBERSHIP", tmp_path / "membership")
    return make


def test_version_2_with_the_limit_on_a_group_above(container):
    own = {"pod/job/cpu.max": "max 100000\n", "pod/job/memory.max": "max\n"}
    above = {"pod/cpu.max": "50000 100000\n", "pod/memory.max": "1000\n"}
    used = {"pod/memory.current": "900\n", "pod/memory.stat": "anon 1\ninactive_file 300\n"}
    container("0::/pod/job\n", own | above | used)
    assert (resources.cores(), resources.free_memory()) == (0.5, 400)


def test_version_1_mounted_at_the_containers_own_group(container):
    cpu = {"cpu/cpu.cfs_quota_us": "25000", "cpu/cpu.cfs_period_us": "100000"}
    memory = {"memory/memory.limit_in_bytes": "700", "memory/memory.usage_in_bytes": "200"}
    memory["memory/memory.stat"] = "total_inactive_file 0"
    container("4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n", cpu | memory)
    assert (resources.cores(), resources.free_memory()) == (0.25, 500)


def test_no_limit(container):
    container("1:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"})
    assert resources.cores() >= 1 and resources.free_memory() > 2**20
