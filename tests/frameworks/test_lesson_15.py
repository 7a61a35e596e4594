"""Run the snippets that lesson 15 prints for Lightning and the Trainer, as they stand there."""

import json
import re
from functools import partial
from pathlib import Path

import hf_trainer
import lightning as L
import lightning_dm
import pytest
from _parts import Noisy
from test_watch import BROKEN, held_out
from torch.utils.data import DataLoader, Subset
from transformers import TrainingArguments

from loaderlab import diagnose, tune, watch

LESSON = Path(__file__).parents[2] / "notebooks/15_your_training_script.ipynb"
each_case = pytest.mark.parametrize("broken", [False, True], ids=["healthy", "broken"])


def run_snippet(containing, broken, **names):
    """Checks what both snippets promise, and gives the names that this one defined."""
    text = "\n".join("".join(cell["source"]) for cell in json.loads(LESSON.read_bytes())["cells"])
    [snippet] = (s for s in re.findall(r"```python\n(.*?)```", text, re.S) if containing in s)
    # diagnose must finish on a busy machine too. Any of tune's choices will do.
    names |= {"diagnose": partial(diagnose, seconds=120), "tune": partial(tune, seconds=10)}
    names["watch"] = watch
    exec(snippet, names)

    # diagnose is told which loader validates. For watch, that one may score the training set.
    told = BROKEN - {("splits-overlap", "risk")} | {("splits-overlap", "fault")}
    for report, expected in ((names["run"].report, BROKEN), (names["report"], told)):
        alarms = {(f.code, f.level) for f in report.findings if f.level != "note"}
        assert report.status == ("fault" if broken else "clean"), report
        assert alarms == (expected if broken else set()), report
    assert [one["role"] for one in names["run"].as_dict()["loaders"]].count("training") == 1
    assert names["tuned"].settings in [trial["settings"] for trial in names["tuned"].trials]
    assert names["batch"]["x"].shape == (8, 4)
    return names


def validation_set(broken):
    return Subset(Noisy(), range(24)) if broken else held_out(24)


@each_case
def test_lightning(broken):
    class Data(lightning_dm.Data):
        def val_dataloader(self):
            return DataLoader(validation_set(broken), 8)

    class Model(lightning_dm.Model):
        def validation_step(self, batch, _):
            self.net(batch["x"])

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = L.Trainer(max_epochs=2, accelerator="cpu", **quiet)
    run_snippet("trainer.fit(", broken, trainer=trainer, model=Model(), data=Data(broken))


@each_case
def test_the_trainer(broken, tmp_path):
    trainer = hf_trainer.trainer(own_rng=broken)
    trainer.args.eval_strategy = "epoch"
    trainer.eval_dataset = validation_set(broken)
    names = run_snippet("trainer.train(", broken, trainer=trainer)

    arguments = TrainingArguments(str(tmp_path), use_cpu=True, **names["arguments"])
    tuned = type(trainer)(model=trainer.model, args=arguments, train_dataset=Noisy())
    loader = tuned.get_train_dataloader().base_dataloader
    assert {name: getattr(loader, name) for name in names["tuned"].settings} == (
        names["tuned"].settings
    )
