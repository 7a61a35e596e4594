"""One of two ranks: what it gets from Accelerate or Lightning, with and without a trace.

The ranks meet through a file. A TCP store would listen on every address.
"""

import json
import os
import sys
from pathlib import Path

import torch

from loaderlab import trace


def with_accelerate():
    import accelerate_loader

    prepare = accelerate_loader.Accelerator(cpu=True).prepare
    found = {}
    for name, wrap in {
        "plain": prepare,
        "inside": lambda loader: prepare(kept.setdefault("inside", trace(loader))),
        "outside": lambda loader: kept.setdefault("outside", trace(prepare(loader))),
    }.items():
        torch.manual_seed(0)
        found[name] = [
            [b["id"].tolist(), b["noise"].tolist()] for b in wrap(accelerate_loader.plain())
        ]
    return found


def with_lightning():
    import lightning_dm

    found = {}
    for name, wrap in {"plain": None, "inside": trace}.items():
        model, data, _ = lightning_dm.fit(wrap, devices=2, strategy="ddp")
        found[name] = [seen[1:] for seen in model.seen if seen[0] == 0]
    kept["inside"] = data.loader
    return found


if __name__ == "__main__":
    folder, rank, kept = Path(sys.argv[2]), int(os.environ["RANK"]), {}
    torch.distributed.init_process_group(
        "gloo", (folder / "store").as_uri(), rank=rank, world_size=2
    )
    batches = {"accelerate": with_accelerate, "lightning": with_lightning}[sys.argv[1]]()
    summaries = {name: traced.summary().as_dict() for name, traced in kept.items()}
    (folder / f"{rank}.json").write_text(json.dumps([batches, summaries]), encoding="utf-8")
