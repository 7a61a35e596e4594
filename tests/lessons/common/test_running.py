import multiprocessing
import threading

import pytest
from torch.utils.data import DataLoader, get_worker_info

from loaderlab.course.checking import NotYet
from loaderlab.lessons.common.running import epoch_of, in_a_second_run, sent_to_a_worker


def in_a_cell(source, name):
    exec(source, cell := {"__name__": "__main__"})
    return cell[name]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_an_epoch_comes_from_real_workers_and_their_error_becomes_feedback():
    def loader(collate):
        return DataLoader(
            range(4), 2, num_workers=2, collate_fn=collate, multiprocessing_context="fork"
        )

    assert epoch_of(loader(lambda _: get_worker_info().id), "It") == [0, 1]
    with pytest.raises(NotYet, match="It raised `ZeroDivisionError: division by zero`. Why?"):
        epoch_of(loader(lambda _: 1 / 0), "It", {ZeroDivisionError: "Why?"})


def test_code_that_a_spawned_worker_could_not_find_is_named():
    collate = in_a_cell("def merge(samples): return samples", "merge")
    loader = DataLoader([0], num_workers=1, collate_fn=collate, multiprocessing_context="spawn")
    with pytest.raises(NotYet, match="could not find `merge`. Keep the `%%importable` line"):
        epoch_of(loader, "It")


def test_a_second_run_has_other_hashes_and_takes_a_cells_function_with_what_it_uses():
    answer = in_a_cell("import math\nN = 4\ndef f(x): print(x); return math.sqrt(N), hash(x)", "f")
    root, hashed = in_a_second_run("It", answer, "text")
    assert root == 2 and hashed != hash("text")


def test_an_error_in_the_second_run_becomes_feedback():
    with pytest.raises(NotYet, match="It, in a second run of Python, ended with `KeyError: 'é'`"):
        in_a_second_run("It", lambda: {}["é"])


def test_data_may_mention_the_notebooks_module():
    assert sent_to_a_worker({"path": "__main__.py"}) == {"path": "__main__.py"}


@pytest.mark.parametrize(("value", "hint"), [(lambda: 0, "a lambda"), (threading.Lock(), "a lock")])
def test_what_cannot_be_pickled_is_explained(value, hint):
    with pytest.raises(NotYet, match=hint):
        sent_to_a_worker(value)
