"""Turn what was passed to ``diagnose`` into a job for each loader, or say why it cannot be one."""

import types
from collections.abc import Callable
from functools import partial
from typing import Any

from torch.utils.data import DataLoader, Dataset

from loaderlab.diagnosis.job import Job, job_for
from loaderlab.inspecting.values import explain
from loaderlab.objects import CONTAINERS, is_a
from loaderlab.observing import rehearsal
from loaderlab.observing.wrappers import loaders_in
from loaderlab.text import printable


def is_factory(thing: Any) -> bool:
    return callable(thing) and not hasattr(type(thing), "__iter__") and not is_a(thing, Dataset)


def make_jobs(
    loader: Any,
    validation: Any,
    before_epoch: Callable[[Any, int], object] | None,
    label: Callable[[Any], object] | None,
    **known: Any,
) -> list[Job]:
    training, held_out = _pair(_made(loader))
    if validation is not None and held_out is not None:
        raise TypeError("The validation loader was given twice: in a pair, and as `validation`.")
    held_out = held_out if validation is None else _made(validation)
    factory = partial(_training, loader) if is_factory(loader) else None
    if held_out is None:
        return [job_for(_checked(training), before_epoch, label, factory, **known)]
    return [
        job_for(_checked(training), before_epoch, label, factory, role="training", **known),
        job_for(_checked(held_out), None, label, role="validation", **known),
    ]


def _training(factory: Callable[[], Any]) -> Any:
    return _pair(factory())[0]


def _made(thing: Any) -> Any:
    if not is_factory(thing):
        return thing
    try:
        return thing()
    except (Exception, SystemExit) as error:
        name = getattr(thing, "__name__", "the function")
        raise ValueError(printable(f"calling {name} raised {explain(error)}")) from error


def _pair(made: Any) -> tuple[Any, Any]:
    if is_a(made, (tuple, list)) and any(
        loaders_in(part) or _is_a_loader(part) for part in made[:8]
    ):
        if len(made) != 2:
            raise TypeError(
                f"diagnose takes a (training, validation) pair, and got {len(made)} things."
            )
        return made[0], made[1]
    return made, None


def _is_data(thing: Any) -> bool:
    return is_a(thing, Dataset) or hasattr(type(thing), "__getitem__")


def _is_a_loader(thing: Any) -> bool:
    if is_a(thing, CONTAINERS) or not hasattr(type(thing), "__iter__"):
        return False
    return not _is_data(thing) or bool(loaders_in(thing))


def _checked(loader: Any) -> Any:
    name = printable(type(loader).__name__)
    if is_a(loader, (types.GeneratorType, rehearsal.LoaderIterator)):
        raise TypeError(
            f"diagnose needs a DataLoader, and a {name} can be read only once. Pass the "
            "loader itself."
        )
    if not hasattr(type(loader), "__iter__") and is_a(getattr(loader, "loader", None), DataLoader):
        return loader.loader
    if _is_a_loader(loader):
        return loader
    hint = " Wrap a dataset first: DataLoader(dataset, batch_size=...)." * _is_data(loader)
    raise TypeError(f"diagnose needs a DataLoader, and got {name}.{hint}")
