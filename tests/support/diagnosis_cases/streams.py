import itertools
import random
from functools import partial

import numpy as np
import torch
from torch.utils.data import ChainDataset, DataLoader, IterableDataset, get_worker_info

from diagnosis_cases import Flow, broken, healthy, loader, mine, share

DUPLICATED = "stream-duplicated"


def records(numbers):
    return ({"id": i, "x": torch.full((2,), float(i))} for i in numbers)


def everything():
    return records(range(30))


def split():
    return records(mine(range(100, 130)))


def endless():
    return records(itertools.count())


def endless_split():
    return records(itertools.count(*share()))


def cycled():
    return itertools.cycle(everything())


def cycled_split():
    return itertools.cycle(split())


def augmented():
    return ((torch.rand(3) + i, i % 3) for i in range(30))


def overlapping():
    worker, workers = share()
    return records(range(worker * 30 // workers, min(30, (worker + 1) * 30 // workers + 3)))


def first_half_twice():
    return records(range(0, 30, share()[1]))


def shuffled_apart_then_split():
    return records(mine(torch.randperm(60).tolist()))


def shuffled_alike_then_split():
    info, order = get_worker_info(), list(range(60))
    random.Random(info.seed - info.id if info else random.random()).shuffle(order)
    return records(mine(order))


def always_the_same_shuffle():
    return records(mine(np.random.RandomState(0).permutation(40).tolist()))


def remainder_lost():
    worker, workers = share()
    each = 31 // workers
    return records(range(worker * each, (worker + 1) * each))


def repetitive():
    return (i % 2 for i in mine(range(40)))


def constant():
    return itertools.repeat(torch.zeros(2))


def synthetic():
    return (torch.randn(3) for _ in range(20))


def synthetic_for_ever():
    while True:
        yield torch.randn(3), random.randrange(4)


def with_replacement():
    while True:
        yield random.randrange(500)


def numbered_locally():
    return enumerate(mine(range(30)))


def only_in_workers():
    info = get_worker_info()
    return records(range(info.id, 30, info.num_workers))


def thinned():
    return records(i for i in mine(range(200)) if random.random() < 0.5)


def generated_by_record():
    for i in mine(range(30)):
        torch.manual_seed(i)
        yield torch.randn(2)


def noisy(seed):
    rng = np.random.default_rng(seed())
    return ((np.float32(rng.random()), i) for i in mine(range(30)))


def buffered():
    rng, buffer = random.Random(torch.initial_seed() - share()[0]), []
    for record in records(mine(range(60))):
        buffer.append(record)
        if len(buffer) == 8:
            yield buffer.pop(rng.randrange(8))
    yield from buffer


def worker_number():
    return share()[0]


def _case(register, make, **options):
    def case(_):
        return loader(Flow(make), **options)

    case.__name__ = getattr(make, "__name__", "") or f"noise_from_{make.args[0].__name__}"
    register(case)


for make in (endless, cycled, augmented, overlapping, first_half_twice, shuffled_apart_then_split):
    _case(broken(DUPLICATED), make, batch_size=16)
for make in (endless_split, cycled_split, constant, synthetic_for_ever, with_replacement):
    _case(healthy(), make, batch_size=16)
for make in (shuffled_alike_then_split, repetitive, synthetic, numbered_locally, only_in_workers):
    _case(healthy(), make)
_case(healthy(), thinned)
for make in (generated_by_record, buffered, partial(noisy, torch.initial_seed)):
    _case(healthy(), make, batch_size=7, drop_last=True)
_case(broken("samples-dropped"), remainder_lost)
_case(broken("order-repeats-each-epoch", level="risk"), always_the_same_shuffle)
_case(broken("rng-shared-by-workers"), partial(noisy, int))
_case(broken("rng-repeats-each-epoch", level="risk"), partial(noisy, worker_number))


@broken(DUPLICATED)
def one_link_of_a_chain_is_not_split(_):
    return loader(ChainDataset([Flow(split), Flow(everything)]), batch_size=None)


@healthy()
def one_worker_needs_no_split(_):
    return loader(Flow(everything), workers=1)


def three_files():
    return records(i for file in mine(range(3)) for i in range(10 * file, 10 * file + 10))


@broken("worker-idle", level="risk")
def more_workers_than_files(_):
    return loader(Flow(three_files), workers=4)


class Once(IterableDataset):
    def __init__(self):
        self.rows = everything()

    def __iter__(self):
        return self.rows


@broken("samples-dropped")
def used_up_by_the_first_epoch(_):
    return loader(Once(), workers=0)


class Sized(Flow):
    def __init__(self, make, size):
        self.make, self.size = make, size

    def __len__(self):
        return self.size


@broken("samples-dropped", "__len__", level="risk")
def promises_more_than_it_has(_):
    return loader(Sized(split, 40))


@healthy()
def knows_its_length(_):
    return loader(Sized(split, 30), batch_size=7, drop_last=True)


class Reshuffled(IterableDataset):
    def __init__(self):
        self.rows, self.epoch = list(range(40)), 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        random.Random(self.epoch).shuffle(self.rows)
        return records(mine(self.rows))


@healthy(before_epoch=lambda loader, epoch: loader.dataset.set_epoch(epoch))
def shuffled_in_place_by_epoch(_):
    return loader(Reshuffled())


class SelfAdvancing(Reshuffled):
    def __iter__(self):
        self.epoch += 1
        return super().__iter__()


@healthy()
def counts_its_own_epochs(_):
    return loader(SelfAdvancing(), persistent_workers=True)


def stops_at_a_bad_line():
    return (int(line) for line in ["1", "2", "3", "x", "5"])


@broken("sample-fails", "stream[3]")
def raises_part_way(_):
    return loader(Flow(stops_at_a_bad_line), workers=0)


def one_dict():
    record = {}
    for i in range(12):
        record["id"] = i
        yield record


@broken("samples-aliased")
def yields_one_dict(_):
    return loader(Flow(one_dict), workers=0)


def random_with_a_counter():
    return ((torch.randn(3), i) for i in range(30))


def random_with_classes_in_turn():
    return ((torch.randn(3) + i % 3, i % 3) for i in range(30))


for make in (random_with_a_counter, random_with_classes_in_turn):
    _case(broken(DUPLICATED, level="risk"), make)


def tagged():
    return ((i, worker_number()) for i in range(20))


def a_quota_each():
    return ({"id": 10 * worker_number() + step, "step": step} for step in range(10))


_case(broken(DUPLICATED), tagged)
_case(healthy(), a_quota_each)


class Uneven(IterableDataset):
    def __init__(self):
        self.rng = random.Random(0)

    def __iter__(self):
        for i in mine(range(40)):
            yield i + sum(self.rng.random() for _ in range(1 + i * 7 % 5))


@broken("rng-shared-by-workers", "dataset.rng")
def uneven_draws_from_a_stored_generator(_):
    return loader(Uneven())


class MixedThenSplit(Uneven):
    def __iter__(self):
        sources = [itertools.count(0), itertools.count(1000)]
        mixed = (next(self.rng.choice(sources)) for _ in range(40))
        return itertools.islice(mixed, share()[0], None, share()[1])


@healthy()
def workers_must_agree_on_the_mixture(_):
    return loader(MixedThenSplit(), persistent_workers=True)


def packed_blocks():
    tokens = []
    for document in mine(range(42)):
        tokens += range(document * 10, document * 10 + 10)
        while len(tokens) >= 32:
            yield {"ids": torch.tensor(tokens[:32]), "mask": torch.ones(32)}
            del tokens[:32]


@healthy()
def each_worker_drops_its_last_short_block(_):
    return loader(Flow(packed_blocks))


def halves_rounded_down():
    worker, workers = share()
    size = 41 // workers
    for i in range(worker * size, (worker + 1) * size):
        yield {"id": i, "x": torch.rand(2)}


@broken("samples-dropped")
def one_augmented_sample_falls_between_the_shares(_):
    return loader(Flow(halves_rounded_down))


class ByEpoch(IterableDataset):
    def __init__(self):
        self.epoch = 0

    def __iter__(self):
        rows, rng = [torch.arange(20.0) + i for i in range(24)], random.Random(self.epoch)
        rng.shuffle(rows)
        yield from rows


def move_on(data):
    data.epoch += 1


class CountsWholeEpochs(DataLoader):
    def __iter__(self):
        yield from super().__iter__()
        move_on(self.dataset)


@healthy()
def a_subclass_moves_on_once_an_epoch_has_ended(_):
    return CountsWholeEpochs(ByEpoch(), 4)


class MayShuffle(IterableDataset):
    mixes = False

    def __init__(self, noise=None):
        self.noise = noise

    def __iter__(self):
        order = list(mine(range(48)))
        if self.mixes:
            random.shuffle(order)
        for i in order:
            yield i, np.full(4, i + (self.noise.random() if self.noise else 0), np.float32)


@healthy()
def a_shuffle_that_is_switched_off(_):
    return loader(MayShuffle())


@broken("rng-shared-by-workers", "dataset.noise")
def shared_noise_beside_a_shuffle_that_is_switched_off(_):
    return loader(MayShuffle(np.random.default_rng(0)))
