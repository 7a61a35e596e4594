"""Checkers for lesson 00, Start here."""

from typing import Any

from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet, trying


def check_count_batches(answer: Any) -> str:
    for samples, batch_size in [(12, 4), (10, 4), (3, 8), (7, 1), (0, 4), (1001, 32)]:
        call = f"`count_batches({samples}, {batch_size})`"
        with trying(call):
            got = answer(samples, batch_size)
        dataset: Any = range(samples)
        served = sum(1 for _ in DataLoader(dataset, batch_size=batch_size))
        if got is None:
            raise NotYet(f"{call} gave `None`. Does your function `return` its result?")
        if got == served and not isinstance(got, float):
            continue
        if isinstance(got, float):
            hint = "A count is an `int`, and `/` always gives a `float`."
        elif got == samples // batch_size:
            hint = "What happens to the samples that are left over?"
        else:
            hint = "Is there an extra batch even when nothing is left over?"
        raise NotYet(f"{call} gave `{got!r}`, but a real loader served {served}. {hint}")
    return "Your count agrees with a real `DataLoader` on six sizes, the empty dataset included."
