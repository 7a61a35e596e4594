"""Which loader trains, which validates, and which of them are one loader built anew."""

import pytest
import torch
from diagnosis_cases import Flow, Made
from torch.utils.data import DataLoader, Subset, SubsetRandomSampler, TensorDataset, random_split
from watched import alarms, fit, gaps, new_optimizer, seed, watched

from loaderlab import watch

LEAK = {("splits-overlap", "fault")}


@pytest.fixture
def data():
    seed(0)
    return TensorDataset(torch.randn(120, 8), torch.arange(120) % 3)


def part(data, start, stop, **options):
    return DataLoader(Subset(data, range(start, stop)), 10, **options)


def roles(run):
    return [(entry["role"], entry["epochs"]) for entry in run.as_dict()["loaders"]]


def test_without_an_optimizer_a_finding_that_needs_a_role_is_a_risk(data):
    sampler = torch.utils.data.DistributedSampler(data, 1, 0)
    first, second = DataLoader(data, 10, sampler=sampler), part(data, 100, 120)
    with watch() as run:
        list(first), list(first), list(second)
    assert roles(run) == [("unknown", 2), ("unknown", 1)]
    assert alarms(run) == {("order-repeats-each-epoch", "risk"), ("splits-overlap", "risk")}
    assert run.report.ok and "which loader is for training" in gaps(run)


def test_a_loop_by_steps_that_validates_on_one_batch_now_and_then(data):
    optimizer = new_optimizer()
    with watch() as run:
        training, held = part(data, 0, 100), iter(part(data, 90, 120))
        for step, _ in enumerate(batch for _ in range(3) for batch in training):
            optimizer.step()
            if step % 10 == 5:
                next(held)
    assert [role for role, _ in roles(run)] == ["validation", "training"] and alarms(run) == LEAK


def test_loaders_side_by_side_and_two_optimizers_all_train(data):
    optimizers = new_optimizer(), new_optimizer()
    with watch() as run:
        for _ in zip(part(data, 0, 60), part(data, 50, 110), strict=True):
            for optimizer in optimizers:
                optimizer.step()
        list(part(data, 110, 120))
    assert roles(run) == [("training", 1), ("training", 1), ("validation", 1)]
    assert alarms(run) == set()


def test_gradients_accumulated_over_several_batches(data):
    optimizer = new_optimizer()
    with watch() as run:
        for _ in range(2):
            for step, _ in enumerate(part(data, 0, 100, shuffle=True)):
                if step % 4 == 3:
                    optimizer.step()
            list(part(data, 95, 120))
    assert roles(run) == [("training", 2), ("validation", 2)] and alarms(run) == LEAK


@pytest.mark.parametrize("one_optimizer", [False, True])
def test_the_folds_of_a_cross_validation_are_not_mixed_up(data, one_optimizer):
    optimizer = new_optimizer() if one_optimizer else None
    with watch() as run:
        for fold in range(3):
            held = range(40 * fold, 40 * fold + 40)
            rest = [i for i in range(120) if i not in held]
            loaders = (DataLoader(data, 10, sampler=SubsetRandomSampler(x)) for x in (rest, held))
            fit(*loaders, optimizer=optimizer)
    assert roles(run) == [("training", 2), ("validation", 2)] * 3 and alarms(run) == set()


def test_two_folds_that_swap_their_samples_keep_their_roles(data):
    halves = [*range(60)], [*range(60, 120)]
    with watch() as run:
        for rest, held in (halves, halves[::-1]):
            training = DataLoader(data, 10, sampler=SubsetRandomSampler(rest))
            validation = DataLoader(data, 10, sampler=SubsetRandomSampler(held))
            fit(training, validation)
    assert roles(run) == [("training", 2), ("validation", 2)] * 2 and alarms(run) == set()


def test_samples_that_are_trained_on_only_after_they_were_scored(data):
    optimizer = new_optimizer()
    with watch() as run:
        for known in (40, 80):
            fit(part(data, 0, known), part(data, known, 120), epochs=1, optimizer=optimizer)
    assert alarms(run) == set()


def test_passes_over_the_training_data_on_purpose_are_notes(data):
    training = part(data, 0, 100, shuffle=True)
    with watch() as run:
        list(part(data, 0, 100))  # for its mean
        fit(training, part(data, 100, 120))
        list(DataLoader(training.dataset, 50))  # for the training score
    assert [(f.code, f.level) for f in run.report.findings] == [("splits-overlap", "note")] * 2


def test_validating_on_nothing_but_the_training_data_is_a_risk(data):
    for stop in (100, 30):
        run = watched(fit, part(data, 0, 100, shuffle=True), part(data, 0, stop))
        assert alarms(run) == {("splits-overlap", "risk")}


def test_a_loader_built_anew_with_another_setting_is_no_second_split():
    with watch() as run:
        for epoch in range(3):
            dataset = Made(lambda i: torch.arange(20.0) + i)
            dataset.epoch = epoch
            list(DataLoader(dataset, 4))
    assert run.report.findings == ()


@pytest.mark.launches  # the first compilation takes seconds
def test_a_compiled_step_trains_and_is_compiled_as_without_us(data):
    def train():
        graphs, optimizer = [], new_optimizer()
        optimizer.param_groups[0]["params"][0].grad = torch.ones(1)
        torch.compiler.reset()
        step = torch.compile(lambda: optimizer.step(), backend=lambda g, _: graphs.append(g) or g)
        for _ in range(2):
            for _ in part(data, 0, 100):
                step()
            list(part(data, 90, 120))
        return [len(graph.graph.nodes) for graph in graphs]

    with watch() as run:
        graphs = train()
    assert roles(run) == [("training", 2), ("validation", 2)] and alarms(run) == LEAK
    assert graphs and graphs == train()


def test_a_peek_and_a_second_run_from_one_seed_are_no_repeated_epochs(data):
    sampler = torch.utils.data.DistributedSampler(data, 1, 0)
    loader = DataLoader(data, 10, sampler=sampler)
    with watch() as run:
        next(iter(loader))
        fit(loader, epochs=1), fit(loader, epochs=1)
    assert alarms(run) == set() and "order and draws across epochs" in gaps(run)


def test_a_loader_and_its_dataset_built_anew_for_each_epoch_are_one_loader():
    optimizer = new_optimizer()
    with watch() as run:
        for _ in range(3):
            generator = torch.Generator().manual_seed(0)
            loader = DataLoader(Made(float, 40), 4, shuffle=True, generator=generator)
            fit(loader, epochs=1, optimizer=optimizer)
    assert roles(run) == [("training", 3)]
    assert alarms(run) == {("order-repeats-each-epoch", "fault")}


def test_rows_that_are_equal_by_chance_are_no_leak():
    seed(0)
    data = TensorDataset(torch.randint(6, (900, 4)).float(), torch.randint(2, (900,)))
    training, held = random_split(data, [700, 200])
    assert alarms(watched(fit, DataLoader(training, 32, True), DataLoader(held, 32))) == set()


def test_long_padded_rows_with_one_prompt_are_told_apart():
    def tokens(i):
        return torch.cat([torch.arange(100, 200), torch.full((20,), i), torch.zeros(3976).long()])

    training, held = Made(tokens, 40), Made(lambda i: tokens(40 + i), 10)
    run = watched(fit, DataLoader(training, 5, True), DataLoader(held, 5))
    assert alarms(run) == set() and "whether the splits overlap" not in gaps(run)


def test_one_epoch_is_enough_to_find_a_leak_behind_augmentation():
    def sample(i):
        return {"name": f"a sentence that is number {i}", "x": torch.randn(30)}

    training, held = Made(sample, 50), Made(lambda i: sample(i + 45), 20)
    run = watched(fit, DataLoader(training, 5, True), DataLoader(held, 5), epochs=1)
    assert alarms(run) == LEAK and "5 of 20" in run.report.findings[0].evidence


@pytest.mark.parametrize("one_optimizer", [False, True])
def test_folds_that_are_scored_after_all_have_trained(data, one_optimizer):
    optimizer, folds = one_optimizer and new_optimizer(), torch.arange(120).chunk(3)
    with watch() as run:
        for held in folds:
            rest = [i for i in range(120) if i not in held]
            fit(DataLoader(Subset(data, rest), 10, True), optimizer=optimizer)
        for held in folds:
            list(DataLoader(Subset(data, held.tolist()), 10))
    assert alarms(run) == ({("splits-overlap", "risk")} if one_optimizer else set())


def test_a_pass_over_a_pool_that_holds_all_training_samples_is_a_risk(data):
    run = watched(fit, part(data, 0, 40, shuffle=True), part(data, 0, 120))
    assert alarms(run) == {("splits-overlap", "risk")}


class Windows(torch.utils.data.Dataset):
    def __init__(self, series, start):
        self.series, self.start = series, start

    def __len__(self):
        return len(self.series)

    def __getitem__(self, index):
        return self.series[index, self.start : self.start + 20]


def test_later_stretches_of_the_same_series_are_no_fault():
    series = torch.randn(80, 40)
    run = watched(
        fit, DataLoader(Windows(series[:60], 0), 10, True), DataLoader(Windows(series, 20), 10)
    )
    assert alarms(run) == {("splits-overlap", "risk")}
    assert "have the same source" in run.report.findings[0].evidence


@pytest.mark.parametrize(("epochs", "expected"), [(2, set()), (3, {"order-repeats-each-epoch"})])
def test_a_seed_that_is_set_after_each_epoch(data, epochs, expected):
    def before_epoch(_, epoch):
        torch.manual_seed(min(epoch, 1))

    run = watched(fit, part(data, 0, 100, shuffle=True), epochs=epochs, before_epoch=before_epoch)
    assert alarms(run) == {(code, "fault") for code in expected}


@pytest.mark.parametrize("read_ahead", [False, True])
@pytest.mark.parametrize(
    ("every", "masked", "level"), [(7, True, "risk"), (7, False, "fault"), (1, False, "fault")]
)
def test_nan_is_judged_by_what_it_does_to_the_weights(every, masked, level, read_ahead):
    def rows(count):
        targets = torch.randn(count).index_fill(0, torch.arange(0, count, every), torch.nan)
        return DataLoader(TensorDataset(torch.randn(count, 8), targets), 10)

    model = torch.nn.Linear(8, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with watch() as run:
        for x, y in list(rows(100)) if read_ahead else rows(100):
            known = y.isfinite() if masked else slice(None)
            (model(x)[known, 0] - y[known]).square().mean().backward()
            optimizer.step()
        list(rows(40))
    assert alarms(run) == {("not-finite", level)}


@pytest.mark.parametrize("steps", [1, 4])
@pytest.mark.parametrize("one_optimizer", [False, True])
def test_an_epoch_that_is_broken_off_and_begun_again_is_no_repeat(data, steps, one_optimizer):
    loader, optimizer = part(data, 0, 100, shuffle=True), new_optimizer()
    with watch() as run:
        for _ in range(3 if steps == 1 else 1):
            seed(0), fit(loader, epochs=1, steps=steps, optimizer=optimizer)
        seed(0), fit(loader, optimizer=optimizer if one_optimizer else None)
    assert alarms(run) == set()


def test_a_training_stream_that_is_used_up(data):
    rows = iter(data)
    assert alarms(watched(fit, DataLoader(Flow(lambda: rows), 10))) == {
        ("samples-dropped", "fault")
    }


def test_short_rows_count_towards_an_overlap():
    data = Made(lambda i: (torch.arange(40) * 7 + 999 * i) * (torch.arange(40) < 2 + i), 64)
    run = watched(fit, DataLoader(data, 8, True), DataLoader(Made(data.make, 32), 8))
    assert "32 of 32" in run.report.findings[0].evidence


def test_predictions_for_a_pool_of_which_some_were_pseudo_labelled_are_no_fault(data):
    pool = DataLoader(TensorDataset(data.tensors[0][80:]), 10)
    assert alarms(watched(fit, part(data, 0, 100, shuffle=True), pool)) == {
        ("splits-overlap", "risk")
    }


@pytest.mark.parametrize(("width", "level"), [(8, "risk"), (800, "fault")])
def test_equal_rows_may_be_different_records_and_equal_photos_are_copies(width, level):
    seed(0)
    rows = torch.randn(200, width)
    training, held = random_split(TensorDataset(torch.cat([rows, rows[:50]])), [200, 50])
    run = watched(fit, DataLoader(training, 10, True), DataLoader(held, 10))
    assert alarms(run) == {("splits-overlap", level)}
