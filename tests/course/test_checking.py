import itertools
import random
import sys
from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from toy_datasets import BadSample, FailsAtFive

from loaderlab.course import catalog, check, quiz, raises
from loaderlab.course.checking import trying
from loaderlab.course.errors import NO_ERROR
from loaderlab.course.predicting import Option, Quiz
from loaderlab.course.retired import RETIRED


def first_loader(samples, batch_size):
    return DataLoader(samples, batch_size)


def raising(error):
    def answer(*_):
        raise error

    return answer


def test_the_answer_is_found_by_name():
    assert check("first_loader").status == "passed"
    assert "is not defined" in check("Windows").message


@pytest.mark.parametrize(
    ("answer", "status", "feedback"),
    [
        (raising(NotImplementedError), "not tried", "Write `first_loader`"),
        (raising(NotImplementedError("no kernel for Long")), "wrong", "no kernel for Long"),
        (raising(KeyError("<b>")), "wrong", "2)` raised `KeyError: '<b>'`"),
        (lambda *_: sys.exit(3), "wrong", "SystemExit"),
        (lambda *_: torch.ones(2), "wrong", "tensor([1., 1.])"),
        (42, "wrong", "not callable"),
    ],
)
def test_a_check_survives_the_answer(answer, status, feedback):
    verdict = check("first_loader", answer)
    assert verdict.status == status and feedback in verdict.message
    assert "'<b>" not in verdict._repr_mimebundle_()[0]["text/html"]


def in_a_cell(source):
    cell = {"__name__": "__main__"}
    exec(source, cell)
    return cell["answer"]


def crashes_afterwards(answer):
    with trying("`answer()`"):
        answer()
    return {}["our own bug"]


def finds_the_disk_full(answer):
    with trying("`answer()`"):
        raise OSError(28, "No space left on device")


def tries_it(answer):
    with trying("`answer()`"):
        return answer()


@pytest.mark.parametrize(
    ("checker", "body", "status", "feedback"),
    [
        (crashes_afterwards, "pass", "not checked", "check itself failed with `KeyError"),
        (finds_the_disk_full, "pass", "not checked", "No space left"),
        (tries_it, "open('/no/such/file', 'rb')", "wrong", "`answer()` raised `FileNotFoundError"),
        (tries_it, "misspelt", "wrong", "`answer()` raised `NameError"),
        (lambda answer: answer(), "1 / 0", "wrong", "Your code raised `ZeroDivisionError"),
    ],
)
def test_only_the_learners_own_error_is_blamed_on_the_learner(
    monkeypatch, checker, body, status, feedback
):
    monkeypatch.setattr(catalog, "find", lambda *_: checker)
    verdict = check("answer", in_a_cell(f"def answer(): {body}"))
    assert verdict.status == status and feedback in verdict.message


def test_another_exercises_stub_is_named():
    source = "def read_photo(): raise NotImplementedError\ndef answer(*_): read_photo()"
    verdict = check("first_loader", in_a_cell(source))
    assert verdict.status == "wrong" and "uses `read_photo`" in verdict.message


def test_an_interrupt_still_interrupts():
    with pytest.raises(KeyboardInterrupt):
        check("first_loader", raising(KeyboardInterrupt))


def test_an_endless_answer_is_stopped():
    assert "still going" in check("stream_batches", lambda *_: itertools.count()).message


def test_a_check_leaves_the_random_state_alone():
    def draws(between):
        random.seed(0), np.random.seed(0), torch.manual_seed(0)
        between()
        return random.random(), np.random.random(), float(torch.rand(()))

    def noisy(*_):
        return random.random() + np.random.random() + float(torch.rand(()))

    assert draws(lambda: check("first_loader", noisy)) == draws(lambda: None)


def test_an_exercise_that_has_left_the_course_says_so():
    verdict = check("count_batches", abs)
    assert verdict.status == "not checked" and "has left lesson 00" in verdict.message


def test_unknown_names_are_refused():
    with pytest.raises(ValueError, match="no exercise named 'nope'"):
        check("nope")
    with pytest.raises(ValueError, match="no quiz named 'Option'"):
        quiz("Option")


def test_names_are_unique_across_the_course():
    checkers = (vars(module) for module in catalog.lesson_modules("checkers"))
    quizzes = (vars(module).items() for module in catalog.lesson_modules("quizzes"))
    names = Counter(name for module in checkers for name in module if name.startswith("check_"))
    names += Counter(name for items in quizzes for name, q in items if isinstance(q, Quiz))
    names += Counter(f"check_{name}" for name in RETIRED)
    assert names.most_common(1)[0][1] == 1


def test_a_quiz_folds_an_explanation_under_every_choice():
    picture = quiz("ten_in_fours")
    assert (picture.html.count("<details>"), picture.html.count("✗ No.")) == (3, 2)
    assert "Yes" not in picture.text
    with pytest.raises(ValueError, match="exactly one right"):
        Quiz("?", Option("a", "why"), Option("b", "why"))


def test_raises_says_when_nothing_was_raised_and_lets_other_errors_through(capsys):
    with raises((KeyError, OSError)):
        pass
    assert f"{NO_ERROR} `KeyError` or `OSError`." in capsys.readouterr().out
    with pytest.raises(KeyError), raises(KeyError, "other"):
        {}["this"]
    with pytest.raises(KeyError), raises(TypeError):
        {}["this"]


def test_raises_shows_a_workers_error_without_its_paths(capsys):
    with raises(BadSample):
        list(DataLoader(FailsAtFive(8), num_workers=1))
    shown = capsys.readouterr().out
    assert "worker process 0" in shown and "five is broken" in shown and ".py" not in shown
