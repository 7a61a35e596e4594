import random

import numpy as np
import torch
from torch.utils import data
from torch.utils.data import DataLoader, DistributedSampler, Sampler, WeightedRandomSampler

from diagnosis_cases import Made, broken, healthy

ORDER, DROPPED, WEIGHTS = "order-repeats-each-epoch", "samples-dropped", "sampler-weights"
DATA = Made(int, 50)
LABELS = torch.tensor([0] * 60 + [1] * 25 + [2] * 15)


class Steps(Sampler):
    """Yields whatever ``make()`` does."""

    def __init__(self, make, **settings):
        self.make = make
        vars(self).update(settings)

    def __iter__(self):
        return iter(self.make())


def chunks(order, size=8):
    order = list(order)
    return [order[start : start + size] for start in range(0, len(order), size)]


class Wrapper(Sampler):
    def __init__(self, inner):
        self.inner = inner

    def __iter__(self):
        yield from chunks(self.inner)


@broken(ORDER, "batch_sampler.inner", level="risk")
def distributed_inside_a_wrapper(_):
    return DataLoader(DATA, batch_sampler=Wrapper(DistributedSampler(DATA, 2, 1)))


@healthy(before_epoch=lambda loader, epoch: loader.batch_sampler.inner.set_epoch(epoch))
def distributed_and_told_the_epoch(_):
    return distributed_inside_a_wrapper(_)


@broken(ORDER, before_epoch=lambda loader, epoch: setattr(loader.batch_sampler, "epoch", epoch))
def told_the_wrong_object(_):
    return distributed_inside_a_wrapper(_)


@broken(ORDER, level="risk")
def reseeds_in_every_iter(_):
    return DataLoader(DATA, sampler=Steps(lambda: np.random.default_rng(0).permutation(50)))


def _global_shuffle():
    order = list(range(50))
    random.seed(3)
    random.shuffle(order)
    return chunks(order)


@broken(ORDER, level="risk")
def reseeds_a_global_generator(_):
    return DataLoader(DATA, batch_sampler=Steps(_global_shuffle))


class ShuffledOnce(Sampler):
    def __init__(self, size, seed):
        self.order = list(range(size))
        random.Random(seed).shuffle(self.order)

    def __iter__(self):
        return iter(self.order)


@broken(ORDER, level="risk")
def shuffled_once_when_made(_):
    return DataLoader(DATA, sampler=ShuffledOnce(50, 0), batch_size=5)


@broken(ORDER, before_epoch=lambda loader, epoch: torch.manual_seed(1))
def the_loop_reseeds_a_shuffling_loader(_):
    return DataLoader(DATA, shuffle=True)


class Advancing(DataLoader):
    def __iter__(self):
        self.sampler.set_epoch(self.sampler.epoch + 1)
        return super().__iter__()


@healthy()
def a_loader_that_sets_the_epoch_itself(_):
    return Advancing(DATA, sampler=DistributedSampler(DATA, 2, 0), batch_size=5)


@healthy()
def sorted_by_length(_):
    order = sorted(range(50), key=lambda i: i * 37 % 11)
    return DataLoader(DATA, batch_sampler=Steps(lambda: chunks(order)))


@healthy()
def text_keys(_):
    rows = {f"clip-{i * 7 % 20}": i for i in range(20)}
    return DataLoader(rows, sampler=list(rows), batch_size=4)


@healthy()
def tuple_keys(_):
    rows = {(a, b): a * b for a in range(5) for b in range(4)}
    return DataLoader(rows, sampler=data.SubsetRandomSampler(list(rows)), batch_size=4)


@broken(DROPPED, level="risk")
def floor_division(_):
    return DataLoader(DATA, batch_sampler=Steps(lambda: chunks(torch.randperm(50).tolist())[:6]))


class Budget(Sampler):
    def __init__(self, flush, longest=99):
        self.flush, self.longest = flush, longest

    def __iter__(self):
        batch, tokens = [], 0
        for i in range(50):
            if i % 7 > self.longest:
                continue
            if tokens + i % 7 > 15:
                yield batch
                batch, tokens = [], 0
            batch.append(i)
            tokens += i % 7
        if self.flush:
            yield batch


@broken(DROPPED, level="risk")
def token_budget_with_its_flush_switched_off(_):
    return DataLoader(DATA, batch_sampler=Budget(flush=False))


@broken(DROPPED)
def token_budget_without_a_flush(_):
    return DataLoader(DATA, batch_sampler=Budget(flush=None))


@healthy()
def token_budget_that_filters_long_samples(_):
    return DataLoader(DATA, batch_sampler=Budget(flush=True, longest=5))


@broken(DROPPED, level="risk")
def off_by_one(_):
    return DataLoader(DATA, sampler=Steps(lambda: range(1, 50)), batch_size=4)


class Guessing(Steps):
    def __len__(self):
        return 6


@broken(DROPPED, "batch_sampler.__len__", level="risk")
def the_length_of_uneven_batches_is_a_guess(_):
    return DataLoader(DATA, batch_sampler=Guessing(lambda: Budget(flush=True)))


@broken(DROPPED, "batch_sampler.__len__")
def the_length_of_even_batches_is_wrong(_):
    return DataLoader(DATA, batch_sampler=Guessing(lambda: chunks(range(50))))


@broken(DROPPED)
def a_generator_as_the_sampler(_):
    return DataLoader(DATA, sampler=(i for i in range(50)), batch_size=4)


@broken(DROPPED)
def made_for_a_smaller_dataset(_):
    return DataLoader(DATA, sampler=data.RandomSampler(Made(int, 20)), batch_size=4)


@broken(DROPPED)
def drop_last_drops_everything(_):
    return DataLoader(DATA, batch_size=64, drop_last=True)


@healthy()
def custom_drop_last(_):
    return DataLoader(DATA, batch_sampler=Steps(lambda: chunks(range(48)), drop_last=True))


@healthy()
def most_of_the_indices(_):
    return DataLoader(DATA, sampler=data.SubsetRandomSampler(range(45)), batch_size=5)


@healthy()
def a_few_draws_an_epoch(_):
    return DataLoader(DATA, sampler=data.RandomSampler(DATA, num_samples=40), batch_size=5)


@healthy()
def custom_undersampling(_):
    return DataLoader(DATA, sampler=Steps(lambda: random.sample(range(50), 30)), batch_size=5)


class Limited(Sampler):
    def __init__(self, limit):
        self.limit = limit

    def __iter__(self):
        return iter(range(self.limit))


@healthy()
def custom_limit(_):
    return DataLoader(DATA, sampler=Limited(45), batch_size=5)


@broken(DROPPED, level="risk")
def off_by_one_beside_an_unrelated_number(_):
    return DataLoader(DATA, sampler=Steps(lambda: range(49), n=49), batch_size=4)


class WholeBatches(Sampler):
    def __init__(self, keep_tail):
        self.keep_tail, self.shuffle = keep_tail, False

    def __iter__(self):
        return iter(chunks(range(50 if self.keep_tail else 48)))


@healthy()
def a_switch_of_its_own_drops_the_tail(_):
    return DataLoader(DATA, batch_sampler=WholeBatches(keep_tail=False))


class Padded(Sampler):
    def __init__(self, me, n_gpus):
        self.me, self.n_gpus, self.seed = me, n_gpus, 0

    def __iter__(self):
        return iter([*range(50), 0, 1][self.me :: self.n_gpus])


@broken("ranks-padded", level="risk")
def padded_by_hand(_):
    return DataLoader(DATA, sampler=Padded(3, 4))


class ForgetsItsRank(DistributedSampler):
    def __iter__(self):
        return iter(range(len(self.dataset)))

    def __len__(self):
        return len(self.dataset)


@broken("ranks-overlap")
def a_sampler_ignores_its_rank(_):
    return DataLoader(DATA, sampler=ForgetsItsRank(DATA, 2, 1, shuffle=False))


@healthy()
def custom_rank_share(_):
    return DataLoader(DATA, batch_sampler=Steps(lambda: chunks(range(0, 50, 2), 5)))


def _episodes():
    while True:
        yield random.sample(range(50), 10)


@healthy()
def endless_episodes(_):
    return DataLoader(DATA, batch_sampler=Steps(_episodes))


@broken("ranks-padded", "batch_sampler.sampler", level="risk")
def padded_inside_a_batch_sampler(_):
    sampler = DistributedSampler(DATA, 8, 0, shuffle=False)
    return DataLoader(DATA, batch_sampler=data.BatchSampler(sampler, 4, False))


@healthy()
def ranks_divide_evenly(_):
    return DataLoader(DATA, sampler=DistributedSampler(DATA, 5, 1, shuffle=False))


@healthy()
def ranks_drop_the_remainder(_):
    return DataLoader(DATA, sampler=DistributedSampler(DATA, 4, 1, shuffle=False, drop_last=True))


class Unpadded(DistributedSampler):
    def __iter__(self):
        return iter(range(self.rank, len(self.dataset), self.num_replicas))

    def __len__(self):
        return len(range(self.rank, len(self.dataset), self.num_replicas))


@healthy()
def ranks_without_padding(_):
    return DataLoader(DATA, sampler=Unpadded(DATA, 4, 3, shuffle=False))


def labelled(i):
    return {"x": torch.ones(2) * i, "y": LABELS[i], "site": "abcd"[i % 7 // 2]}


def _weighted(dataset, weights, **options):
    sampler = WeightedRandomSampler(weights, len(dataset), **options)
    return DataLoader(dataset, batch_sampler=data.BatchSampler(sampler, 10, False))


BALANCED = (1 / LABELS.bincount())[LABELS]
MIXED = torch.randperm(100, generator=torch.Generator().manual_seed(0)).tolist()


@broken(WEIGHTS, "batch_sampler.sampler.weights")
def weights_for_the_whole_and_a_subset(_):
    return _weighted(data.Subset(Made(labelled, 100), MIXED[:80]), BALANCED)


@broken(WEIGHTS)
def weights_in_another_order(_):
    return _weighted(data.Subset(Made(labelled, 100), MIXED), BALANCED)


@broken(WEIGHTS, level="risk")
def weights_cut_to_the_subsets_length(_):
    return _weighted(data.Subset(Made(labelled, 100), MIXED[:90]), BALANCED[:90])


@broken(WEIGHTS, level="risk", label=lambda sample: sample["y"])
def counts_as_weights(_):
    return _weighted(Made(labelled, 100), LABELS.bincount()[LABELS])


@broken(WEIGHTS, level="risk")
def weights_without_replacement(_):
    return _weighted(Made(labelled, 100), BALANCED, replacement=False)


@healthy(label=lambda sample: sample["y"])
def weights_follow_the_subset(_):
    return _weighted(data.Subset(Made(labelled, 100), MIXED[:80]), BALANCED[MIXED[:80]])


@healthy(label=lambda sample: sample["y"])
def weights_balance_another_field(_):
    sites = torch.arange(100) % 7 // 2
    return _weighted(Made(labelled, 100), (1 / sites.bincount())[sites])


@healthy(label=lambda sample: sample["y"])
def weights_by_difficulty(_):
    return _weighted(Made(labelled, 100), torch.tensor(MIXED) + 1.0)


@healthy()
def weights_balance_two_sources(_):
    both = data.ConcatDataset([Made(labelled, 100), Made(labelled, 20)])
    return _weighted(both, [1 / 100] * 100 + [1 / 20] * 20)


@broken(WEIGHTS, "sampler.weights")
def class_weights_in_a_custom_sampler(_):
    weights = 1 / LABELS.bincount()
    draw = Steps(lambda: torch.multinomial(weights, 100, True).tolist(), weights=weights)
    return DataLoader(Made(labelled, 100), sampler=draw)


@healthy()
def a_filter_whose_batches_happen_to_be_full(_):
    return DataLoader(DATA, sampler=Steps(lambda: (i for i in range(50) if i % 5)), batch_size=4)


class FourOfEach(Sampler):
    def __init__(self, labels):
        self.labels = labels

    def __iter__(self):
        pools = [np.random.permutation(np.flatnonzero(self.labels == c)) for c in range(3)]
        for start in range(0, 16, 4):
            yield [int(i) for pool in pools for i in pool[start : start + 4]]


@healthy()
def batches_with_equal_classes(_):
    return DataLoader(DATA, batch_sampler=FourOfEach(np.arange(50) % 3))


class RoundAndRound(Sampler):
    def __iter__(self):
        generator = torch.Generator().manual_seed(3)
        while True:
            yield from torch.randperm(len(DATA), generator=generator).tolist()


@healthy()
def endless_and_seeded_once(_):
    return DataLoader(DATA, batch_size=500, sampler=RoundAndRound())
