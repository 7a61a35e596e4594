"""A script frees its DDP model before its process group.

Else the model frees the group, with the GIL held. On torch 2.10, a thread of gloo then waited for
that lock in about one run of fifty, and the job never ended.
"""

import gc
import os
from unittest.mock import patch

import pytest
from lesson_files import ROOT
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from watched import on_ranks

from loaderlab.course import authoring


@pytest.mark.parametrize("lesson", ["12_several_ranks", "13_stop_and_resume"])
def test_no_model_outlives_the_group(lesson, tmp_path):
    cells = authoring.read(ROOT / f"notebooks/{lesson}.ipynb").cells
    [source] = [c.source.removeprefix("%%importable\n") for c in cells if "def main(" in c.source]

    def work(_):
        os.chdir(tmp_path)
        gc.freeze()  # other tests' models are not this script's
        exec(source, script := {"__name__": "script"})
        script["WORKERS"], alive = 0, []

        def leave():
            alive.append(sum(type(one) is DistributedDataParallel for one in gc.get_objects()))

        with (
            patch.object(distributed, "init_process_group"),
            patch.object(distributed, "destroy_process_group", leave),
            patch("torch.cuda.is_available", lambda: False),
        ):
            script["main"]()
        assert alive == [0]

    on_ranks(work)
