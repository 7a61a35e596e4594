"""Checkers for the three exercises that return a loader. They judge the batches that come out."""

import math
import operator
import random
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import torch
from torch.utils.data import DataLoader, Subset

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.capstone.photos import Files
from loaderlab.lessons.capstone.repairs import HEIGHT, WIDTH
from loaderlab.lessons.capstone.stand_ins import (
    NO_MOVE,
    Move,
    Transform,
    make_photos,
    move_of_sample,
    note_on_workers,
    number_of,
    numbers_in,
)
from loaderlab.lessons.common.results import of_type, unpack
from loaderlab.lessons.common.running import epoch_of, in_a_second_run

Part = Subset[Any]
Batches = list[list[int]]

BATCH_SIZE = 16
DRAWS = 6000  # enough to see a class's share move by three points
MAX_DEVIATIONS = 5  # luck goes beyond so many standard deviations about once in a million times
MIN_MOVES = 8  # different ones in 16 photos; a right answer makes about 15
HELD_OUT = 10  # photos of each class that a training part does not hold
_CHANGED = (
    "A batch does not hold the images and labels of its photos, as two tensors. The loader must "
    "not change the data."
)


def _files(part: Any) -> Files:
    return [part.dataset.files[index] for index in part.indices]


def _training(class_sizes: Sequence[int], shuffled: bool = True) -> Part:
    photos = make_photos([size + HELD_OUT for size in class_sizes], Transform())
    indices: list[int] = []
    for label, size in enumerate(class_sizes):
        indices += [i for i, file in enumerate(photos.files) if file[1] == label][:size]
    if shuffled:
        random.Random(0).shuffle(indices)
    return Subset(photos, indices)  # type: ignore[arg-type]


def _loader(answer: Any, part: Any, name: str, **options: Any) -> DataLoader[Any]:
    files, read = _files(part), part.dataset.read
    given = f" with `{'`, `'.join(options)}`" if options else ""
    call = f"Making a loader for {len(part)} photos{given}"
    with trying(call):
        result = answer(part, **options)
    loader: DataLoader[Any] = of_type(result, DataLoader, call, "a `DataLoader`")
    if type(loader) is not DataLoader:
        raise NotYet("Return a plain `DataLoader`. `trace` cannot see the indices of a subclass.")
    if not operator.is_(loader.dataset, part):  # with `is`, mypy would narrow `part`
        raise NotYet(
            f"The loader's dataset is not `{name}`. Give it `{name}` itself, so that it serves "
            "those photos and no others."
        )
    with trying(f"Looking at `{name}` after the call"):
        unchanged = _files(part) == files and part.dataset.read is read
    if not unchanged:
        raise NotYet(f"The call changed the photos or the reader of `{name}`. Do not change it.")
    return loader


class _Epoch:
    """One epoch as the loader served it, with each photo recognised by its pixels."""

    def __init__(self, loader: DataLoader[Any], files: Files) -> None:
        hints: dict[type[BaseException], str] = {
            IndexError: "A sampler gives positions in the `Subset`, and not in the list of files.",
            AttributeError: "A worker's dataset is a `Subset`, and its `dataset` is the `Photos`.",
        }
        served = epoch_of(loader, "An epoch", hints)
        self._pairs = [unpack(batch, "A batch", "images", "labels") for batch in served]
        self._files = files
        self._position = {number_of(path): at for at, (path, _) in enumerate(files)}
        self.batches: Batches = [self._recognise(*pair) for pair in self._pairs]

    def _recognise(self, images: Any, labels: Any) -> list[int]:
        if isinstance(images, torch.Tensor) and images.shape == (3, HEIGHT, WIDTH):
            raise NotYet("The loader serves single photos. The network needs batches.")
        are_tensors = isinstance(images, torch.Tensor) and isinstance(labels, torch.Tensor)
        if not are_tensors or images.shape[1:] != (3, HEIGHT, WIDTH):
            raise NotYet(_CHANGED)
        batch = [self._position.get(number, -1) for number in numbers_in(images)]
        if -1 in batch or labels.tolist() != [self._files[at][1] for at in batch]:
            raise NotYet(_CHANGED)
        return batch

    def moves(self, number: int) -> list[Move]:
        """How the first photos of one batch were augmented."""
        samples = zip(self.batches[number][:BATCH_SIZE], *self._pairs[number], strict=False)
        moves = [move_of_sample(self._files[at], *pair) for at, *pair in samples]
        if None in moves:
            raise NotYet(_CHANGED)
        return [move for move in moves if move]


def check_scoring_loader(answer: Any) -> str:
    for class_sizes in [(50, 50, 50), (51, 50, 50), (3, 2, 2), (1,), (300, 70, 61)]:
        size = sum(class_sizes)
        photos: Any = make_photos([count + 1 for count in class_sizes])
        validation = Subset(photos, list(range(len(photos)))[-size:])
        loader = _loader(answer, validation, "validation")
        if loader.num_workers:
            raise NotYet(
                "Add no workers here. Unless they are forked, they cannot find the functions that "
                "you write in the next exercises, and scoring would stop with an error."
            )
        epoch = _Epoch(loader, _files(validation))
        served = sum(epoch.batches, [])
        if len(set(served)) < len(served):
            raise NotYet(f"Of {size} photos, some were served twice. They would count twice.")
        if len(served) < size:
            hint = "A batch size that divides 150 only hides the cause. " * (size != 150)
            raise NotYet(
                f"Of {size} photos it served {len(served)}. {hint}What happens to a short batch?"
            )
        if sorted(sum(_Epoch(loader, _files(validation)).batches, [])) != sorted(served):
            raise NotYet("A second pass served other photos. Can the sampler start again?")
        if set(epoch.moves(-1)) != {NO_MOVE}:
            raise NotYet("The validation photos are augmented. Serve them as they are.")
    return "Every photo is scored once, for any number of photos."


def _check_epochs(epochs: list[Batches], size: int) -> None:
    for batches in epochs:
        sizes = [len(batch) for batch in batches]
        if sum(sizes) != size:
            raise NotYet(f"`training` has {size} photos, and an epoch had {sum(sizes)} draws.")
        if set(sizes[:-1]) != {BATCH_SIZE} or not 0 < sizes[-1] <= BATCH_SIZE:
            raise NotYet(f"The batches had sizes {sizes[:8]}. Keep them at {BATCH_SIZE}.")
    if any(first == second for first, second in combinations(epochs[:8], 2)):
        raise NotYet("Two epochs had the same photos in the same order. Draw again in each epoch.")


def _check_balance(loader: DataLoader[Any], files: Files, first: _Epoch) -> None:
    labels = [label for _, label in files]
    sizes = Counter(sorted(labels))
    given = f"With classes of {', '.join(map(str, sizes.values()))} photos"
    epochs = [first.batches, _Epoch(loader, files).batches]
    _check_epochs(epochs, len(labels))  # before the many epochs, which take a moment
    epochs += [_Epoch(loader, files).batches for _ in range(DRAWS // len(labels) - 2)]
    _check_epochs(epochs, len(labels))
    with trying("`len(loader)`"), suppress(TypeError):  # a sampler may have no length
        if len(loader) != len(epochs[0]):
            raise NotYet(f"An epoch has {len(epochs[0])} batches, but its `len` is {len(loader)}.")
    batches = [batch for epoch in epochs for batch in epoch]
    drawn = Counter(position for batch in batches for position in batch)
    if len(drawn) <= len(sizes):
        raise NotYet(f"Only {len(drawn)} photos were ever drawn. Each photo needs a weight.")

    by_class = Counter(labels[position] for position in drawn.elements())
    if any(is_unlikely(by_class[label], drawn.total(), 1 / len(sizes)) for label in sizes):
        shares = ", ".join(f"{by_class[label] / drawn.total():.0%}" for label in sizes)
        hint = "Does weight `i` belong to the photo that `training[i]` returns?"
        if len(set(drawn.values())) == 1:
            hint = "Every photo came once an epoch. A rare one must be drawn many times."
        elif not is_unlikely(by_class[0], drawn.total(), sizes[0] / len(labels)):
            hint += " Do the photos of a small class weigh more?"
        raise NotYet(f"{given}, the classes got {shares} of the draws. {hint}")
    for position, label in enumerate(labels):
        if is_unlikely(drawn[position], by_class[label], 1 / sizes[label]):
            raise NotYet(
                f"{given}, `training[{position}]` was drawn {drawn[position]} times, and the "
                f"average in its class was {by_class[label] / sizes[label]:.0f}. All photos of a "
                "class must have the same chance."
            )
    of_one_class = sum(len({labels[position] for position in batch}) == 1 for batch in batches)
    if of_one_class > len(epochs):  # only an epoch's short last batch may do so by chance
        raise NotYet("Many batches hold one class only. Serve the photos in a random order.")


def is_unlikely(count: int, trials: int, chance: float) -> bool:
    """Whether ``count`` successes in ``trials`` are too few or too many to be luck.

    >>> is_unlikely(55, 100, 0.5), is_unlikely(80, 100, 0.5)
    (False, True)
    """
    return abs(count - trials * chance) > MAX_DEVIATIONS * math.sqrt(trials * chance * (1 - chance))


def check_balanced_loader(answer: Any) -> str:
    whole: Any = make_photos((8, 8, 8), Transform())  # a part that is the whole of its `Photos`
    parts = [_training((48, 9, 3)), _training((5, 40, 19), shuffled=False)]
    training: Any
    for training in [*parts, Subset(whole, list(range(len(whole))))]:
        photos, transform = training.dataset, training.dataset.transform
        loader = _loader(answer, training, "training")
        if photos.read.calls:
            raise NotYet(
                f"Making the loader decoded {photos.read.calls} of the photos. The labels are in "
                "the `files` of the `Photos`."
            )
        if loader.num_workers:
            raise NotYet("It has workers, though `options` was empty. Section 7 adds the workers.")
        first = _Epoch(loader, _files(training))
        if photos.transform is not transform or (
            first.batches and set(first.moves(0)) == {NO_MOVE}
        ):
            raise NotYet("The call changed the transform of `training`. Leave it in place.")
        photos.transform = None  # the many epochs are quicker without it
        _check_balance(loader, _files(training), first)

    options = {"num_workers": 2, "persistent_workers": True, "worker_init_fn": abs, "timeout": 60}
    loader = _loader(answer, _training((48, 9, 3)), "training", **options)
    if lost := [name for name, value in options.items() if getattr(loader, name) != value]:
        raise NotYet(f"`{lost[0]}` was in `options`, and did not reach the `DataLoader`.")
    note = note_on_workers(loader.collate_fn)
    return "The classes come equally often, and each photo has its share." + note


def _start(answer: Any, seed: int) -> tuple[DataLoader[Any], Files, _Epoch]:
    """A run with that torch seed, up to the end of its first epoch."""
    training = _training((96, 18, 6))
    files, call = _files(training), "`tuned_loader(training)`"
    torch.manual_seed(seed)
    with trying(call):
        loader = of_type(answer(training), DataLoader, call, "a `DataLoader`")
    if loader.num_workers < 2 or not loader.persistent_workers:
        raise NotYet(
            f"It has `num_workers={loader.num_workers}` and `persistent_workers="
            f"{loader.persistent_workers}`. Keep the speed: two or more persistent workers."
        )
    if not getattr(loader, "in_order", True):
        raise NotYet("With `in_order=False`, the faster worker decides: no run could be repeated.")
    return loader, files, _Epoch(loader, files)


def _first_moves(loader: DataLoader[Any], epoch: _Epoch) -> list[list[Move]]:
    """Each worker's first moves. The workers take turns, so those are in the first batches."""
    return [epoch.moves(number) for number in range(min(loader.num_workers, len(epoch.batches)))]


def _beginning(answer: Any, seed: int) -> tuple[Batches, list[list[Move]]]:
    loader, _, epoch = _start(answer, seed)
    return epoch.batches, _first_moves(loader, epoch)


def check_tuned_loader(answer: Any) -> str:
    loader, files, epoch = _start(answer, seed=0)
    _check_epochs([epoch.batches], len(files))
    moves = _first_moves(loader, epoch)
    if (fewest := min(len(set(own)) for own in moves if len(own) == BATCH_SIZE)) < MIN_MOVES:
        raise NotYet(
            f"In a worker, {BATCH_SIZE} photos got only {fewest} of the 98 moves. Keep the "
            "augmentation as it is."
        )
    if any(first == second for first, second in combinations(moves, 2)):
        raise NotYet("Two workers made the same moves. Which object holds the generator?")
    _check_balance(loader, files, epoch)
    del loader  # this ends its workers
    if any(own in moves for own in _beginning(answer, seed=1000)[1]):
        raise NotYet("A run with another torch seed made the same moves. Use the worker's seed.")
    if in_a_second_run("`tuned_loader`", _beginning, answer, 0) != (epoch.batches, moves):
        raise NotYet("The same torch seed can give other batches, so no run could be repeated.")
    return "It is fast and balanced, and each worker has its own random numbers."
