import math

from loaderlab.lessons.real_text.small_model import train_and_score
from loaderlab.lessons.real_text.tokens import END, IGNORE

TEXT = [2, 3, 4, 5]


def score(labels):
    return train_and_score([([[*TEXT, END]], [labels])] * 5, [TEXT], vocabulary=6)


def test_it_learns_what_the_labels_teach():
    right = score([*TEXT, END])
    assert right.loss < 0.1 and right.ends > 0.9
    assert score([*TEXT, IGNORE]).ends < 0.2
    assert score([*TEXT[1:], END, IGNORE]).loss > math.log(6)  # shifted twice: worse than a guess


def test_with_no_labels_it_only_guesses():
    assert math.isclose(score([IGNORE] * 5).loss, math.log(6), rel_tol=1e-5)
