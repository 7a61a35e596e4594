"""The computed timeline follows its rules, and gives the answers that the lesson states."""

from loaderlab.lessons.workers.pictures import model_epoch


def epoch(workers, prefetch=2, slow=30):
    return model_epoch([slow if n == 12 else 30 for n in range(20)], 10, workers, prefetch)


def test_three_workers_are_needed_and_enough():
    later_waits = [sum(r.wait.seconds for r in epoch(workers)[1:]) for workers in range(5)]
    assert later_waits == [19 * 30, 19 * 20, 9 * 10, 0, 0]


def test_prefetching_absorbs_a_slow_batch_but_not_slow_workers():
    assert epoch(2, prefetch=4)[-1].step.end == epoch(2)[-1].step.end
    assert epoch(5, 2, slow=120)[-1].step.end < epoch(5, 1, slow=120)[-1].step.end
