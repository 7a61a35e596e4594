"""A torchdata.nodes pipeline, which is no DataLoader.

healthy: no finding; waits and steps traced.
"""

import torchdata.nodes as tn
from _parts import Noisy
from torch.utils.data import RandomSampler, default_collate


def healthy():
    data = Noisy()
    node = tn.ParallelMapper(
        tn.SamplerWrapper(RandomSampler(data)), data.__getitem__, num_workers=2, method="thread"
    )
    return tn.Loader(tn.Prefetcher(tn.Mapper(tn.Batcher(node, 8), default_collate), 2))
