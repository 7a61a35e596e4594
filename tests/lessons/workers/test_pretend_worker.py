import torch
from torch.utils.data import DataLoader, get_worker_info

from loaderlab.lessons.common.pretend_worker import as_worker


class Reports:
    def __getitem__(self, index):
        info = get_worker_info()
        return [info.id, info.num_workers, info.seed, info.dataset is self, float(torch.rand(()))]


def test_it_sees_what_a_real_worker_sees():
    real = list(DataLoader(Reports(), None, sampler=[0, 1], num_workers=2))
    for number in range(2):
        with as_worker(Reports(), number, 2, base_seed=real[0][2]) as own:
            assert own[0] == real[number]
    assert get_worker_info() is None
