"""A Lightning DataModule, where the Trainer owns the loop.

healthy: no finding. broken: a NumPy generator made in __init__ is copied to both workers, which
seed_everything(workers=True) does not mend. Right result: rng-shared-by-workers.
fit(wrap) trains with wrap(loader) returned from train_dataloader. Right result: the same batches
with wrap=loaderlab.trace as without, on one device and on two, where each rank must get
32 of the 64 samples.
"""

import lightning as L
import torch
from _parts import Noisy
from torch.utils.data import DataLoader


class Data(L.LightningDataModule):
    def __init__(self, own_rng=False, wrap=None):
        super().__init__()
        self.own_rng, self.wrap = own_rng, wrap or (lambda loader: loader)

    def train_dataloader(self):
        self.loader = self.wrap(
            DataLoader(Noisy(own_rng=self.own_rng), batch_size=8, shuffle=True, num_workers=2)
        )
        return self.loader


class Model(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net, self.seen = torch.nn.Linear(4, 2), []

    def training_step(self, batch, _):
        self.seen.append((self.current_epoch, batch["id"].tolist(), batch["noise"].tolist()))
        return torch.nn.functional.cross_entropy(self.net(batch["x"]), batch["labels"])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


def fit(wrap=None, data=None, **options):
    L.seed_everything(0, workers=True, verbose=False)
    model, data = Model(), data or Data(wrap=wrap)
    trainer = L.Trainer(
        max_epochs=2,
        accelerator="cpu",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    )
    trainer.fit(model, datamodule=data)
    return model, data, trainer


def healthy():
    return Data().train_dataloader()


def broken():
    return Data(own_rng=True).train_dataloader()
