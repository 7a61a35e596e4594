import random
from functools import partial

import numpy as np
import torch
from numpy.random import default_rng
from torch.utils.data import ConcatDataset, Dataset, Subset, default_collate, get_worker_info

from diagnosis_cases import Compose, Made, broken, healthy, loader

SHARED, REPEATS = "rng-shared-by-workers", "rng-repeats-each-epoch"
RNG = np.random.RandomState(3)


def ramp(i):
    return torch.arange(6.0) + i


class Jitter:
    __slots__ = ("rng", "chance")

    def __init__(self, rng, chance=1.0):
        self.rng, self.chance = rng, chance

    def __call__(self, x):
        return x + self.rng.random() if self.rng.random() < self.chance else x


@broken(SHARED, "dataset.dataset.make.steps[1].rng")
def in_a_transform_under_a_subset(_):
    return loader(Subset(Made(Compose(ramp, Jitter(random.Random(1)))), range(4, 20)), shuffle=True)


@broken(SHARED, "datasets[1]")
def in_one_half_of_a_concatenation(_):
    parts = [Made(ramp, 200), Made(Compose(ramp, Jitter(default_rng())), 40)]
    return loader(ConcatDataset(parts))


@broken(SHARED, "<generator>")
def in_a_closure(_):
    generator = torch.Generator().manual_seed(5)
    return loader(Made(lambda i: {"x": torch.rand(1 + i % 3, generator=generator).sum()}))


def module_noise(i):
    return ramp(i) + RNG.normal()


@broken(SHARED, "RNG")
def in_a_module(_):
    return loader(Made(module_noise))


class Masker:
    def __init__(self):
        self.draw = default_rng(0).random

    def __call__(self, samples):
        batch = default_collate(samples)
        return batch * torch.from_numpy(self.draw(batch.shape) > 0.3)


@broken(SHARED, "collate_fn.draw")
def as_a_bound_method_in_the_collate_object(_):
    return loader(Made(ramp), collate_fn=Masker())


class Lazy(Dataset):
    rng = None

    def __init__(self, seed):
        self.seed = seed

    def __len__(self):
        return 24

    def __getitem__(self, i):
        if self.rng is None:
            self.rng = np.random.RandomState(self.seed())
        return ramp(i) + self.rng.rand()


def seven():
    return 7


def worker_seed():
    return get_worker_info().seed % 2**32


@broken(SHARED, "dataset.rng")
def made_lazily_from_a_constant(_):
    return loader(Lazy(seven), persistent_workers=True)


@healthy()
def made_lazily_from_the_workers_seed(_):
    return loader(Lazy(worker_seed))


def torch_noise(i):
    return ramp(i) + torch.rand(6)


def seed_everything(_):
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)


@broken(SHARED, "torch")
def constant_seed_in_the_init_function(_):
    return loader(Made(torch_noise), worker_init_fn=seed_everything)


@healthy()
def constant_seed_and_no_draws(_):
    return loader(Made(ramp), worker_init_fn=seed_everything)


def fresh_constant(i):
    return ramp(i) + default_rng(42).random()


@broken(SHARED, level="risk")
def constant_seed_in_every_read(_):
    return loader(Made(fresh_constant))


def global_constant(i):
    np.random.seed(1)
    return ramp(i) + np.random.rand()


@broken(SHARED, "NumPy", level="risk")
def global_reseeded_in_every_read(_):
    return loader(Made(global_constant), shuffle=True)


@broken(SHARED, "rng")
def rarely_used(_):
    return loader(Made(Compose(ramp, Jitter(default_rng(1), chance=0.1)), 64))


@broken(SHARED, "rng")
def rarely_used_in_a_tiny_dataset(_):
    return loader(Made(Compose(ramp, Jitter(default_rng(3), chance=0.1)), 8), batch_size=2)


@broken(SHARED, "rng")
def pickled_for_spawn(_):
    data = Made(Compose(ramp, Jitter(default_rng(1))))
    return loader(data, multiprocessing_context="spawn")


@broken(REPEATS, "rng")
def one_worker_restarts_from_the_parents_state(_):
    return loader(Made(Compose(ramp, Jitter(default_rng(1)))), workers=1, shuffle=True)


def by_worker_id(worker):
    get_worker_info().dataset.make.steps[1].rng = random.Random(worker)


@broken(REPEATS, "rng")
def seeded_by_worker_id_alone(_):
    return loader(Made(Compose(ramp, Jitter(random.Random()))), worker_init_fn=by_worker_id)


@healthy()
def seeded_by_worker_id_and_persistent(_):
    data = Made(Compose(ramp, Jitter(random.Random())))
    return loader(data, worker_init_fn=by_worker_id, persistent_workers=True)


@broken(REPEATS, "torch", before_epoch=lambda loader, epoch: torch.manual_seed(0))
def the_loop_reseeds_every_epoch(_):
    return loader(Made(torch_noise), workers=0)


def seeded_collate(samples):
    order = torch.randperm(6, generator=torch.Generator().manual_seed(0))
    return default_collate(samples)[:, order]


@broken(REPEATS, "seeded_collate", level="risk")
def constant_seed_in_every_collation(_):
    return loader(Made(ramp), workers=0, collate_fn=seeded_collate)


@healthy()
def stored_generator_without_workers(_):
    return loader(Made(Compose(ramp, Jitter(default_rng(1)))), workers=0)


@healthy()
def draws_that_never_apply(_):
    return loader(Made(Compose(ramp, Jitter(default_rng(1), chance=0))))


def generated(i):
    return torch.randn(4, generator=torch.Generator().manual_seed(i))


@healthy()
def data_generated_from_the_index(_):
    return loader(Made(generated), shuffle=True)


def reseeded(rng, i):
    rng.seed(1000 + i)
    return ramp(i) + rng.random()


@healthy()
def stored_generator_reseeded_by_index(_):
    return loader(Made(partial(reseeded, random.Random(0))))


def per_clip(i):
    np.random.seed(i // 100)
    return ramp(i) + np.random.rand()


@healthy()
def one_seed_for_all_frames_of_a_clip(_):
    return loader(Made(per_clip, 300))


class Scheduled(Dataset):
    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return 24

    def __getitem__(self, i):
        return ramp(i) + default_rng([self.epoch, i]).random()


@healthy()
def seeded_by_epoch_and_index(_):
    return loader(Scheduled(), shuffle=True)


def paired(i):
    seed = np.random.randint(2**31)
    random.seed(seed)
    image = ramp(i) + random.random()
    random.seed(seed)
    return image, ramp(i) + random.random()


@healthy()
def one_seed_for_an_image_and_its_mask(_):
    return loader(Made(paired))


@healthy()
def loader_with_a_seeded_generator(_):
    return loader(Made(torch_noise), shuffle=True, generator=torch.Generator().manual_seed(0))


class Renewed(Jitter):
    def __getstate__(self):
        return {"chance": self.chance}

    def __setstate__(self, state):
        self.rng, self.chance = default_rng(), state["chance"]


@healthy()
def renewed_when_unpickled(_):
    data = Made(Compose(ramp, Renewed(default_rng(0))))
    return loader(data, multiprocessing_context="spawn")


class Projected(Dataset):
    matrix = None

    def __len__(self):
        return 24

    def __getitem__(self, i):
        if self.matrix is None:
            self.matrix = default_rng(0).random((6, 2), dtype=np.float32)
        return ramp(i).numpy() @ self.matrix


@healthy()
def fixed_projection_built_on_first_use(_):
    return loader(Projected())


def unseeded(i):
    return ramp(i) + default_rng().random() + random.SystemRandom().random()


@healthy()
def fresh_entropy_in_every_read(_):
    return loader(Made(unseeded))


class SeededOnFirstUse(Made):
    def __init__(self, rng):
        self.rng, self.size, self.ready = rng, 24, False

    def __getitem__(self, i):
        if not self.ready:
            self.rng.seed(worker_seed())
            self.ready = True
        return ramp(i) + self.rng.random()


@healthy()
def reseeded_in_place_on_first_use(_):
    return loader(SeededOnFirstUse(np.random.RandomState(0)))


def legacy_constant(i):
    assert isinstance(RNG, np.random.RandomState)
    return ramp(i) + np.random.RandomState(5).rand()


@broken(SHARED, "legacy_constant", level="risk")
def a_temporary_with_a_constant_seed(_):
    return loader(Made(legacy_constant))


class ProjectedByAStoredGenerator(Projected):
    def __init__(self):
        self.rng = default_rng(5)

    def __getitem__(self, i):
        if self.matrix is None:
            self.matrix = self.rng.random((6, 2), dtype=np.float32)
        return super().__getitem__(i)


@healthy()
def fixed_projection_from_a_stored_generator(_):
    return loader(ProjectedByAStoredGenerator(), shuffle=True)


def with_a_noise_field(rng, i):
    return ramp(i) + rng.standard_normal((3, 128, 128)).astype(np.float32)[0, 0, :6]


@broken(SHARED, "make")
def long_runs_of_draws_are_no_new_seeds(_):
    return loader(Made(partial(with_a_noise_field, np.random.RandomState(8))))


class Mixer:
    def __init__(self, chance):
        self.rng, self.chance = random.Random(0), chance

    def __call__(self, samples):
        batch = default_collate(samples)
        return (batch + batch.roll(1, 0)) / 2 if self.rng.random() < self.chance else batch


@healthy()
def mixing_that_is_switched_off(_):
    return loader(Made(ramp), collate_fn=Mixer(0), shuffle=True)


@broken(SHARED, "collate_fn.rng")
def mixing_half_of_the_batches(_):
    return loader(Made(ramp, 48), collate_fn=Mixer(0.5), shuffle=True)


class Masks:
    """It makes its generator on first use, and draws as many numbers as the batch is long."""

    def __init__(self, make, fresh):
        self.make, self.fresh, self.rng = make, fresh, None

    def __call__(self, rows):
        info = get_worker_info()
        self.rng = self.rng or self.make(info.seed if self.fresh else info.id)
        batch = torch.cat(rows)
        if isinstance(self.rng, torch.Generator):
            return batch * torch.rand(len(batch), generator=self.rng)
        return batch * torch.tensor(self.rng.random(len(batch)), dtype=torch.float32)


def masked(make, fresh):
    data = [torch.arange(1.0, 50 + 37 * i) for i in range(24)]
    return loader(data, collate_fn=Masks(make, fresh), shuffle=True)


def of_torch(seed):
    return torch.Generator().manual_seed(seed)


def of_numpy(seed):
    return default_rng(seed)


@broken(REPEATS, "collate_fn.rng")
def a_late_torch_generator_with_the_workers_id(_):
    return masked(of_torch, False)


@broken(REPEATS, "collate_fn.rng")
def a_late_numpy_generator_with_the_workers_id(_):
    return masked(of_numpy, False)


@healthy()
def a_late_generator_with_the_workers_seed(_):
    return masked(of_numpy, True)
