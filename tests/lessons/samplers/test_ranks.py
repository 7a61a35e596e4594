import multiprocessing
import os
import time

import psutil
import pytest

from loaderlab.lessons.samplers import meeting_folder


def test_ranks_stay_on_loopback_and_an_interrupt_leaves_nothing_behind(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "the learner's own")
    rank = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(60,))
    with pytest.raises(KeyboardInterrupt), meeting_folder() as folder:
        addresses = psutil.net_if_addrs()[os.environ["GLOO_SOCKET_IFNAME"]]
        assert "127.0.0.1" in [address.address for address in addresses]
        rank.start()
        raise KeyboardInterrupt
    assert not rank.is_alive() and not folder.exists()
    assert os.environ["GLOO_SOCKET_IFNAME"] == "the learner's own"
