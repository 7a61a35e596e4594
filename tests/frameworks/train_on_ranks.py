"""Two epochs on two ranks, with Lightning or Accelerate. It knows nothing of loaderlab.

The ranks meet through a file. A TCP store would listen on every address.
"""

import os
import sys
from pathlib import Path

import torch


def meet(rank):
    torch.distributed.init_process_group(
        "gloo", Path("meeting").absolute().as_uri(), rank=rank, world_size=2
    )


def with_lightning(sharded):
    import lightning_dm
    from lightning.pytorch.strategies import DDPStrategy

    class Strategy(DDPStrategy):
        def setup_distributed(self):
            meet(int(os.environ.get("LOCAL_RANK", 0)))
            super().setup_distributed()

    lightning_dm.fit(devices=2, strategy=Strategy(), use_distributed_sampler=sharded)


def with_accelerate(sharded):
    import accelerate_loader

    meet(rank := int(os.environ["RANK"]))
    accelerator = accelerate_loader.Accelerator(cpu=True)
    torch.manual_seed(rank)
    model = torch.nn.Linear(4, 1)
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), 0.01))
    data = accelerate_loader.Noisy()
    generator = torch.Generator().manual_seed(rank)  # it also seeds the workers
    sampler = torch.utils.data.RandomSampler(data, generator=torch.Generator().manual_seed(0))
    loader = accelerate_loader.DataLoader(
        data, 8, sampler=sampler, num_workers=2, generator=generator
    )
    loader = accelerator.prepare(loader) if sharded else loader
    for batch in (batch for _ in range(2) for batch in loader):
        accelerator.backward(model(batch["x"]).mean())
        optimizer.step()
    accelerator.wait_for_everyone()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    train = {"lightning": with_lightning, "accelerate": with_accelerate}[sys.argv[1]]
    train(sharded=sys.argv[2] == "healthy")
