import dis
import functools
import gc
import re
import runpy
import shutil
import subprocess
import sys
import threading
import traceback
import weakref
from collections import OrderedDict, defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch

from loaderlab.lessons.bytecode import stepping
from loaderlab.lessons.bytecode.meanings import UNKNOWN, meaning
from loaderlab.lessons.bytecode.pictures import draw_step, explore_bytecode
from loaderlab.lessons.bytecode.stepping import brief, count_instructions, record

WITNESSES = Path(__file__).with_name("witnesses.py")
witnesses = runpy.run_path(str(WITNESSES))


def difference(a, b=3, *, c=2):
    return a - b * c


def total(values):
    result = 0
    for value in values:
        if value > 0:
            result += abs(value)
    return result


def meanings(recording, name):
    return [
        meaning(recording, index)
        for index, step in enumerate(recording.steps)
        if re.match(name, recording.instructions[step.position].name)
    ]


@pytest.mark.parametrize("first", range(0, 100, 20))
def test_generated_functions_agree_with_the_witnesses(first):
    recordings = [
        found for seed in range(first, first + 20) if (found := witnesses["compare"](seed))
    ]
    assert len(recordings) > 10
    for recording in recordings:
        assert not any(UNKNOWN in text for text in meanings(recording, ""))


def test_the_lessons_own_machine_agrees_with_python():
    assert witnesses["compare_the_lessons_machine"]() > 0


@pytest.mark.parametrize("name", ["python3.11", "python3.12", "python3.13", "python3.14"])
def test_the_witnesses_agree_on_each_other_python_that_is_installed(name):
    python = shutil.which(name)
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip(f"needs {name}")
    printed = subprocess.check_output([python, "-I", WITNESSES, "30"], encoding="utf-8")
    assert "all agree" in printed


def test_the_stack_holds_the_real_intermediate_values():
    recording = record(difference, 10)
    assert [step.stack for step in recording.steps[-3:]] == [("10", "3", "2"), ("10", "6"), ("4",)]
    assert dict(recording.steps[0].variables) == {"a": "10", "b": "3", "c": "2"}
    assert recording.result == 4
    assert record(difference, 10, c=1).call == "difference(10, c=1)"


def test_an_exception_caught_elsewhere_leaves_nothing_on_the_stack():
    def double(x):
        np.mean([1]), re.sub("a+?b", "", "ab"), repr(x)
        return x * 2

    steps = record(double, torch.arange(6).view(2, 3)).steps
    assert steps[-2].stack == ("tensor([[0, 1, 2], [3, 4, 5]])", "2")
    assert steps[-1].stack == ("tensor([[0, 2, 4], [6, 8, 10]])",)


def test_in_a_long_loop_it_is_for_iter_that_pushes_the_item():
    namespace = {}
    exec("def f(y):\n  for x in [7]:\n" + "    y = y + x * 2\n" * 50 + "  return y", namespace)
    recording = record(namespace["f"], 0)
    names = [recording.instructions[step.position].name for step in recording.steps]
    at = names.index("FOR_ITER")
    assert names[at - 1] == "EXTENDED_ARG" and names.count("FOR_ITER") == 2
    assert [step.stack[1:] for step in recording.steps[at - 1 : at + 2]] == [(), (), ("7",)]
    assert "Python did not keep it" in draw_step(recording, at).text


def test_a_jump_says_what_it_did_this_time():
    def both(a, b):
        return a and b

    [went_on], [jumped] = (meanings(record(both, a, 5), ".*JUMP") for a in (1, 0))
    assert "is false" in went_on and went_on.endswith("This time it does not jump.")
    recording = record(total, [1])
    pushed, ended = meanings(recording, "FOR_ITER")
    assert "It jumps to" in jumped and "pushes the item" in pushed and "There is none" in ended


def test_a_caught_exception_is_named_where_it_was_raised():
    def guarded():
        try:
            return total(None)
        except TypeError:
            return 0

    assert "An exception was raised here" in meanings(record(guarded), "CALL$")[0]


def test_methods_objects_closures_and_lambdas_can_be_recorded():
    class Scale:
        factor = 3

        def __call__(self, x):
            return x * self.factor

    offset = 4
    for function in (Scale(), Scale().__call__, lambda x: x + offset):
        recording = record(function, 2)
        assert recording.result == 6 and recording.steps[-1].stack == ("6",)
    assert dict(recording.steps[0].variables) == {"x": "2", "offset": "<cell: 4>"}


def test_recursive_calls_and_other_threads_are_not_mixed_in():
    def work(depth):
        if depth:
            thread = threading.Thread(target=work, args=(0,))
            thread.start()
            thread.join()
            work(depth - 1)

    assert {dict(step.variables)["depth"] for step in record(work, 2).steps} == {"2"}


def test_no_code_of_a_watched_value_is_run():
    used = []

    class Spy(list):
        def __getattribute__(self, name):
            used.append(name)

        def __repr__(self):
            used.append("repr")

        def __iter__(self):
            used.append("iter")

        def __len__(self):
            used.append("len")

    items = iter([1, 2])
    assert record(lambda a, b: 1, {"x": Spy([1])}, items).call.endswith(
        "({'x': Spy([1])}, <list_iterator>)"
    )
    assert used == [] and list(items) == [1, 2]


def test_objects_are_freed_at_the_same_moment_as_in_a_plain_call():
    def frees():
        value = torch.zeros(1)
        watched = weakref.ref(value)
        del value
        kept = torch.ones(1)
        return watched() is None, weakref.ref(kept)

    gc.disable()
    try:
        was_freed, kept = record(frees).result
        assert was_freed and kept() is None
    finally:
        gc.enable()


def test_the_call_sees_its_own_code_and_line():
    def introspect():
        frame = sys._getframe()
        return frame.f_code, frame.f_lineno, sorted(locals())

    assert record(introspect).result == introspect()


def test_a_call_that_raises_keeps_its_steps_and_its_error():
    recording = record(total, None)
    assert recording.instructions[recording.steps[-1].position].name == "GET_ITER"
    place = traceback.extract_tb(recording.error.__traceback__)[-1]
    assert (place.filename, place.line) == (__file__, "for value in values:")
    assert isinstance(record(lambda: next(iter([]))).error, StopIteration)
    assert record(total, [1]).error is None
    with pytest.raises(TypeError, match="missing 1 required"):
        record(total)


def test_a_wrapped_function_runs_in_its_wrappers_and_shows_its_own_steps():
    def body(x):
        return x * 2, torch.is_grad_enabled()

    class Transform:
        @torch.no_grad()
        def __call__(self, x):
            return x * 2, torch.is_grad_enabled()

    quiet = torch.no_grad()(body)
    wrapped = [quiet, functools.cache(quiet), functools.partial(quiet)]
    for function in (*wrapped, Transform(), Transform().__call__):
        recording = record(function, 21)
        assert recording.result == (42, False)
        assert ("21", "2") in [step.stack for step in recording.steps]


def test_a_debugger_is_put_back():
    def debugger(*_):
        return None

    before = sys.gettrace()
    sys.settrace(debugger)
    try:
        assert isinstance(record(total, None).error, TypeError)
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(before)


@pytest.mark.parametrize("limit", range(40, 70))
def test_an_endless_loop_is_stopped_and_its_with_blocks_are_closed(limit, monkeypatch):
    open_blocks = []

    @contextmanager
    def block():
        open_blocks.append(1)
        try:
            yield
        except BaseException:
            open_blocks.pop()
            raise
        open_blocks.pop()

    def forever():
        with block():
            while True:
                with block():
                    abs(1)

    monkeypatch.setattr(stepping, "MAX_STEPS", limit)
    with pytest.raises(ValueError, match=f"over {limit} steps"):
        record(forever)
    assert open_blocks == []


def test_counting_has_no_limit_and_counts_every_round():
    short, longer, longest = (count_instructions(total, [1] * n) for n in (1, 2, 5001))
    assert longest - short == 5000 * (longer - short) > stepping.MAX_STEPS


def test_what_has_no_steps_is_refused():
    def generator():
        yield 1

    for function, words in [
        (abs, "abs has no bytecode"),
        (torch.add, "add has no bytecode"),
        (7, "7 has no bytecode"),
        (generator, "only makes a generator"),
    ]:
        with pytest.raises(TypeError, match=words):
            record(function)


def test_on_an_unknown_python_the_picture_says_what_it_cannot_see(monkeypatch):
    monkeypatch.setattr(stepping, "_KNOWN_FRAMES", False)
    text = draw_step(record(difference, 10), 3).text
    assert "cannot be read in this Python" in text and "stack before" not in text


def endless_list():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"b": 1, "a": 2}, "{'b': 1, 'a': 2}"),
        (OrderedDict(b=1), "OrderedDict({'b': 1})"),
        (defaultdict(int), "defaultdict()"),
        ([(), set(), {}, (1,), slice(2)], "[(), set(), {}, (1,), slice(None, 2, None)]"),
        (endless_list(), "[[[[…]]]]"),
        ([10**5000], "[<int>]"),
        (torch.tensor([0.1, 2], requires_grad=True), "tensor([0.1, 2.0])"),
        (torch.tensor([2.0**24, torch.nan]), "tensor([16777216.0, nan])"),
        (torch.tensor(200, dtype=torch.uint8), "tensor(200, uint8)"),
        (torch.arange(60).view(2, 30), "<int64 tensor of shape (2, 30), starting [0, 1, 2, 3]>"),
        (torch.zeros(0, 3), "<float32 tensor of shape (0, 3)>"),
        (torch.zeros(2, device="meta"), "<Tensor>"),
        (torch.Size([2, 3]), "Size((2, 3))"),
        (np.eye(2), "array([[1.0, 0.0], [0.0, 1.0]])"),
        (np.array([0.1234567891]), "array([0.1234567891])"),
        (np.float32(1.5), "float32(1.5)"),
        (torch, "torch"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_is_shown_as_it_is(value, text):
    assert brief(value) == text


def test_the_listing_is_the_functions_own_after_it_has_been_specialised():
    for _ in range(100):
        total([1, 2])
    names = [found.name for found in record(total, [1]).instructions]
    assert names == [found.opname for found in dis.get_instructions(total)]


def test_the_slider_reaches_every_step():
    widget, recording = explore_bytecode(total, [4, -1]), record(total, [4, -1])
    slider = widget.controls["step"]
    for number in range(slider.min, slider.max + 1):
        slider.value = number
        assert widget.canvas.value == draw_step(recording, number).html
    assert "returns it to the caller" in widget.canvas.value
    assert "stack before\n[4]" in draw_step(recording, slider.max).text


def test_values_stay_text():
    drawn = draw_step(record(total, {1: "<i>"}), 1).html
    assert "&lt;i&gt;" in drawn and "<i>" not in drawn
