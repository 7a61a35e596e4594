"""Checkers for lesson 00, Start here."""

from itertools import product
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import shown, whole_number


def check_count_batches(answer: Any) -> str:
    sizes = [(12, 4), (10, 4), (3, 8), *product(range(21), range(1, 9)), (1001, 32), (50_000, 256)]
    for samples, batch_size in sizes:
        call = f"`count_batches({samples}, {batch_size})`"
        with trying(call):
            result = answer(samples, batch_size)
        if isinstance(result, float | np.floating) or (
            isinstance(result, torch.Tensor) and result.is_floating_point()
        ):
            raise NotYet(
                f"{call} gave {shown(result)}, and a count is an `int`. The operator `/` always "
                "gives a `float`, and so does `np.ceil`."
            )
        dataset: Any = range(samples)
        got, served = whole_number(result, call), len(DataLoader(dataset, batch_size))
        if got == served:
            continue
        hint = "How many full batches are there, and is any sample left after them?"
        if not samples:
            hint = "With no samples, is there anything to serve?"
        elif got == samples // batch_size:
            hint = "What happens to the samples that are left over?"
        elif got == served + 1 and samples % batch_size == 0:
            hint = "Is there an extra batch even when nothing is left over?"
        raise NotYet(f"{call} gave `{got}`, but a real loader serves {served}. {hint}")
    return "Your count agrees with a real `DataLoader` on every size tried, even with no samples."
