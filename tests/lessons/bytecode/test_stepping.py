import dis
import sys
from itertools import pairwise

import pytest

from loaderlab.lessons.bytecode.pictures import draw_step, explore_bytecode
from loaderlab.lessons.bytecode.stepping import record


def difference(a, b=3, *, c=2):
    return a - b * c


def total(values):
    result = 0
    for value in values:
        if value > 0:
            result += abs(value)
    return result


def no_return(items):
    """It has a docstring, too."""
    extra = items.pop()
    del items
    while extra:
        extra -= 1


def forever():
    while True:
        pass


def generator():
    yield 1


def guarded():
    try:
        return total(None)
    except TypeError:
        return 0


def test_the_stack_holds_the_real_intermediate_values():
    recording = record(difference, 10)
    assert [step.stack for step in recording.steps[-3:]] == [("10", "3", "2"), ("10", "6"), ("4",)]
    assert dict(recording.steps[0].variables) == {"a": "10", "b": "3", "c": "2"}
    assert recording.result == 4


@pytest.mark.parametrize(("function", "values"), [(total, [4, -1, 5]), (no_return, [2])])
def test_it_runs_the_functions_own_bytecode_and_the_stack_follows_it(function, values):
    recording = record(function, list(values))
    real = list(dis.get_instructions(function))[1:]  # without RESUME
    assert [found.name for found in recording.instructions] == [found.opname for found in real]
    assert recording.result == function(list(values))
    assert recording.steps[0].stack == ()
    for step, following in pairwise(recording.steps):
        found = real[step.position]
        if found.opname.startswith(("LOAD_FAST", "LOAD_CONST", "STORE", "BINARY", "DELETE")):
            assert following.position == step.position + 1
            change = len(following.stack) - len(step.stack)
            assert change == dis.stack_effect(found.opcode, found.arg)


def test_a_loop_is_recorded_every_time_round():
    short, longer, longest = (len(record(total, [1] * n).steps) for n in (1, 2, 12))
    assert longest - short == 11 * (longer - short) > 0


def test_errors_pass_through_and_a_debugger_is_put_back():
    def debugger(*_):
        return None

    before = sys.gettrace()
    sys.settrace(debugger)
    try:
        with pytest.raises(TypeError, match="not iterable"):
            record(total, None)
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(before)


def test_what_cannot_be_recorded_is_refused():
    def closure():
        return namespace

    namespace = {}
    exec("def unseen(): pass", namespace)
    for function, words in [
        (abs, "made with def"),
        (lambda: 1, "made with def"),
        (generator, "generator"),
        (closure, "closure"),
        (guarded, "has a try"),
        (namespace["unseen"], "source"),
    ]:
        with pytest.raises(TypeError, match=words):
            record(function)
    with pytest.raises(ValueError, match="over 20,000 steps"):
        record(forever)


def test_the_slider_reaches_every_step():
    widget, recording = explore_bytecode(total, [4, -1]), record(total, [4, -1])
    slider = widget.controls["step"]
    for number in range(slider.min, slider.max + 1):
        slider.value = number
        assert widget.canvas.value == draw_step(recording, number).html
    assert "hands it to the caller: 4" in widget.canvas.value


def test_values_stay_text():
    drawn = draw_step(record(total, {1: "<i>"}), 1).html
    assert "&lt;i&gt;" in drawn and "<i>" not in drawn
