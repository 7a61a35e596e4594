import random
import re
import warnings

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from lesson_files import ROOT

from loaderlab.tensors import playground
from loaderlab.tensors.chains import apply
from loaderlab.tensors.operations import ATTRIBUTES, OPERATIONS
from loaderlab.tensors.parsing import parse_steps
from loaderlab.tensors.stride_playground import EXAMPLES, draw_chain


def new_x(shape):
    return torch.arange(torch.Size(shape).numel(), dtype=torch.float32).view(shape)


def facts(value, x):
    """All that a learner can see of a result, and of what became of x."""
    if isinstance(value, tuple):
        return [facts(item, x) for item in value]
    if not isinstance(value, torch.Tensor):
        return repr(value)
    shares = value.untyped_storage() is x.untyped_storage()
    return shares, *(
        (t.shape, t.stride(), t.storage_offset(), t.dtype, repr(t.tolist())) for t in (value, x)
    )


def by_the_playground(shape, text):
    x = value = new_x(shape)
    for step in parse_steps(text):
        value = apply(step, value, x)
    return value, x


def by_python(shape, text):
    x = new_x(shape)
    with warnings.catch_warnings(action="ignore"):
        return eval(text, {"x": x, "torch": torch}), x


@pytest.mark.parametrize(
    "text",
    [
        "x",
        "x.transpose(0, -1)[1:, ::2]",
        "x[..., -1, None].expand(-1, -1, 5)",
        "x.mT.reshape([2, -1])",
        "x[0].T.contiguous()",
        "x.as_strided((4, 5), (2, 1), 0)",
        "x.as_strided(size=(2, 2), stride=(4, 2), storage_offset=5)",
        "x.transpose_(1, 0).view(x.shape)",
        "x[None].contiguous(memory_format=torch.channels_last)",
        "x.view(x.size(0), 3 * 4)",
        "x.view(*x.shape[:2], 2, 2**1)",
        "x.view(torch.uint8)",
        "x.view_as(x.mT)",
        "x[:, [0, 2]]",
        "x.chunk(2, dim=-1)[1]",
        "x.mT.stride()",
        "x[0].untyped_storage().nbytes()",
        "torch.permute(input=x, dims=(2, 0, 1)).is_contiguous()",
        "torch.reshape(torch.transpose(x, 0, 1), (-1,))[::5].fill_(-0.5)",
        "torch.real(torch.view_as_complex(x[..., :2]))",
    ],
)
def test_a_chain_does_what_python_would(text):
    shape = (2, 3, 4)
    assert facts(*by_the_playground(shape, text)) == facts(*by_python(shape, text))
    assert "Storage 0" in draw_chain("2, 3, 4", text).text


@pytest.mark.parametrize("text", ["t()[1]", " .t()[1] ", "T[1]", "(x.T)[1]", "y = x.t()[1]  # row"])
def test_a_chain_may_start_in_several_ways(text):
    assert facts(*by_the_playground((3, 4), text)) == facts(*by_python((3, 4), "x.t()[1]"))


def random_step(rng, text, tensor):
    """``text`` and one more step. Most steps fit ``tensor``, and some do not."""
    rank, numel = tensor.dim(), tensor.numel()

    def dim():
        return (
            rng.randint(-rank - 1, rank)
            if rng.random() < 0.1
            else rng.randint(-1, max(rank - 1, 0))
        )

    def small():
        return rng.choice([0, 1, 1, 2, 2, 3, -1])

    factor = rng.choice([n for n in range(1, numel + 1) if numel % n == 0] or [0])
    new_shape = rng.choice([(-1,), (factor, -1), (-1, factor), (numel, 1), (2, factor, -1)])
    expanded = (2, *(3 if size == 1 else -1 for size in tensor.shape))
    formats = ["torch.channels_last", "torch.contiguous_format", "torch.preserve_format"]
    dtype = rng.choice(["torch.int32", "torch.uint8", "torch.float64"])
    two_dims = {"dim0": dim(), "dim1": dim()}
    choices = {
        "t t_ adjoint ravel detach squeeze contiguous clone flatten fliplr double zero_": {},
        "transpose transpose_ swapdims": two_dims,
        "permute": {"dims": tuple(rng.sample(range(rank), rank))},
        "movedim moveaxis": {"source": dim(), "destination": dim()},
        "view": rng.choice([{"size": new_shape}, {"size": new_shape}, {"dtype": dtype}]),
        "reshape": {"shape": new_shape},
        "view_as reshape_as expand_as": {"other": "x"},
        "flatten": {"start_dim": dim(), "end_dim": dim()},
        "unflatten": {"dim": dim(), "sizes": (small(), -1)},
        "squeeze unsqueeze unsqueeze_ unbind": {"dim": dim()},
        "expand broadcast_to": {"size": expanded},
        "narrow": {"dim": dim(), "start": small(), "length": small()},
        "select": {"dim": dim(), "index": small()},
        "diagonal": {"offset": small(), "dim1": dim(), "dim2": dim()},
        "unfold": {"dimension": dim(), "size": abs(small()), "step": small()},
        "as_strided as_strided_": {
            "size": (abs(small()), 2),
            "stride": (small(), small()),
            "storage_offset": small(),
        },
        "contiguous clone": {"memory_format": rng.choice(formats)},
        "to": {"dtype": dtype},
        "flip": {"dims": [dim()]},
        "repeat": {"repeats": (2, *[1] * rank)},
        "chunk": {"chunks": small(), "dim": dim()},
    }
    kind = rng.random()
    if kind < 0.1:
        return f"{text}.{rng.choice(['T', 'mT', 'H', 'mH', 'data'])}"
    if kind < 0.3:
        items = [
            ":",
            "1:",
            "::2",
            ":-1",
            "::-1",
            "0",
            "-1",
            "None",
            "...",
            "[0, 0]",
            "True",
            "3 - 2",
        ]
        return f"{text}[{', '.join(rng.choices(items, k=rng.randint(1, max(rank, 1))))}]"
    names, arguments = rng.choice(list(choices.items()))
    name, by_position = rng.choice(names.split()), rng.randint(0, len(arguments))
    words = [
        str(value) if i < by_position else f"{key}={value}"
        for i, (key, value) in enumerate(arguments.items())
    ]
    if len(words) == 1 and words[0].startswith("(") and rng.random() < 0.5:
        words = [words[0][1:-1]]  # view(2, 6) for view((2, 6))
    is_function = rng.random() < 0.25
    call = f"torch.{name}({', '.join([text, *words])})"
    call = call if is_function else f"{text}.{name}({', '.join(words)})"
    return call + "[-1]" * (name in ("chunk", "unbind"))


@pytest.mark.parametrize("shape", [(), (6,), (3, 4), (0, 2), (2, 1, 3), (2, 3, 2, 2)], ids=str)
def test_random_chains_agree_with_torch_on_the_same_text(shape):
    rng, worked, failed = random.Random(str(shape)), 0, 0
    for _ in range(250):
        text, tensor = "x", new_x(shape)
        for _ in range(4):
            longer = random_step(rng, text, tensor)
            try:
                expected, x = by_python(shape, longer)
            except Exception as error:
                failed += 1
                words = rf"torch raises {type(error).__name__}\.|There is no function"
                with pytest.raises(ValueError, match=words):
                    by_the_playground(shape, longer)
                continue
            if expected.dim() > 8:
                with pytest.raises(ValueError, match="8 dimensions"):
                    by_the_playground(shape, longer)
                continue
            assert facts(*by_the_playground(shape, longer)) == facts(expected, x), longer
            text, tensor, worked = longer, expected, worked + 1
        drawn = draw_chain(str(shape), text).text
        assert f"shape {tuple(tensor.shape)}  strides {tensor.stride()}" in drawn, text
    assert worked > 400 and failed > 100


def test_t_on_three_dimensions_does_what_torch_does_and_warns():
    text = draw_chain("2, 3, 4", ".T").text
    try:
        by_python((2, 3, 4), "x.T")
    except RuntimeError:  # torch has announced that it will refuse this
        assert "torch raises RuntimeError" in text
    else:
        assert "shape (4, 3, 2)  strides (1, 4, 12)" in text and "torch warns" in text
    assert "torch warns" not in draw_chain("3, 4", ".T").text


@pytest.mark.parametrize(("steps", "first"), [("", -1), (".t()", 0)])
def test_a_write_changes_x_only_through_a_view(steps, first):
    value, x = by_the_playground((3, 4), f"{steps}.reshape(-1)[::5] = -1")
    assert (value[0], x[0, 0]) == (-1, first)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (".t().stride()", ".stride() gives (1, 4)"),
        (".shape", "gives torch.Size([3, 4])"),
        (".unbind()", "a tuple of 3 views"),
        ("[0].expand(10**9, 4).untyped_storage()", "a storage of 48 bytes"),
    ],
)
def test_a_result_that_is_not_a_tensor_is_shown(steps, words):
    assert words in draw_chain("3, 4", steps).text


def test_the_table_says_which_step_copied():
    text = draw_chain("3x4", ".t().reshape(2, 6)[1]").text
    rows = text.splitlines()[2:6]
    assert [row.split("  ")[-1].strip() for row in rows] == ["new", "same", "copy of 48 B", "same"]
    assert "Storage 1" in text


def test_a_failed_view_is_explained_over_the_last_good_step():
    text = draw_chain("3, 4", ".t().view(12)[0]").text
    assert "Dimensions 0 and 1 cannot merge" in text
    assert "shape (4, 3)  strides (1, 4)" in text


@pytest.mark.parametrize(
    ("shape", "steps", "words"),
    [
        ("3, -4", "", "whole numbers"),
        ("100000, 100000", "", "at most 1,000,000"),
        ("0, 99999999999999999999", "", "at most 1,000,000"),
        ("1", ".expand(1000000000).contiguous()", "copy or write 1,000,000,000"),
        ("1", ".expand(10**9)[:] = 1", "copy or write"),
        ("1", ".expand(10**9, 1)[:, [0]]", "copy or write"),
        ("1", ".expand(10**9)[True]", "copy or write"),
        ("0", ".expand(10**9, 0).tolist()", "copy or write"),
        ("4", ".repeat(10**4, 10**4)", "copy or write"),
        ("1", ".expand(10**9).unbind()", "10,000 tensors"),
        ("0", ".chunk(10**9)", "10,000 tensors"),
        ("4", ".view(9**9**9)", "exponents"),
        ("4", ".view(2**40)", "below 2**40"),
        ("4", ".view([1] * 10**9)", "only with numbers"),
        ("4", ".view(1 // 0)", "ZeroDivisionError"),
        ("4", ".as_strided((9,), (1,))", "out of bounds"),
        ("4", ".t(" * 200, "at most 300 characters"),
        ("4", ".view(" + "(" * 140 + "2, 2" + ",)" * 70, "as in Python"),
        ("4", "[None]" * 9, "8 dimensions"),
        ("4", ".view(4 / 2, 2)", "torch raises TypeError"),
        ("4", ".resize_(9)", "does not run it"),
        ("4", ".numpy()", "does not run it"),
        ("4", ".__class__", "does not run it"),
        ("4", ".__getitem__()", "does not run it"),
        ("4", ".contigous()", "Did you mean contiguous?"),
        ("4", "torch.view(x, 4)", "no function torch.view. Write x.view(...)"),
        ("4", ".view_as_real()", "Write torch.view_as_real(x)"),
        ("4", ".T()", "without brackets"),
        ("4", ".t", "with brackets"),
        ("4", "m.t()", "named x"),
        ("4", "np.ascontiguousarray(x)", "only torch"),
        ("4", "torch.arange(4).t()", "must be x"),
        ("4", "x + x", "does not calculate with tensors"),
        ("4", "[x > 1]", "does not calculate with tensors"),
        ("4", "[x.long()]", "follows one tensor"),
        ("4", ".to('cuda')", "stays on the CPU"),
        ("4", ".to(0)", "stays on the CPU"),
        ("4", ".view(torch.qint8)", "not a dtype or memory format that works here"),
        ("4", ".split(2).t()", "Choose one item"),
        ("4", ".untyped_storage().resize_(0)", "On a storage"),
        ("4", ".flatten(end_dim=0, end_dim=0)", "only once"),
        ("4", "[0] += 1", "one chain"),
        ("4", "[::-1]", "step must be greater than zero"),
        ("4", "[9]", "out of bounds"),
    ],
)
def test_bad_input_is_explained(shape, steps, words):
    assert words in draw_chain(shape, steps).text


def test_the_manual_lists_every_operation():
    manual = (ROOT / "docs/tensors.md").read_text(encoding="utf-8")
    table = manual.partition("| Kind of step")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) - {"None", "x"} == OPERATIONS


def test_text_is_never_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call = "open('ran', 'w')"
    for text in (call, f".view({call})", f"[{call}]", f".t() and {call}", f"; {call}"):
        assert "result" not in draw_chain("4", text).text
        assert "Stride playground" not in draw_chain(text, "").text
    assert list(tmp_path.iterdir()) == []


METHODS = sorted(OPERATIONS - ATTRIBUTES)
NUMBERS = st.lists(
    st.sampled_from(["-2", "-1", "0", "1", "2", "3", "6", "999999999999"]), max_size=3
)
STEPS = st.one_of(
    st.builds(lambda name, a: f".{name}({', '.join(a)})", st.sampled_from(METHODS), NUMBERS),
    st.sampled_from(sorted(f".{name}" for name in ATTRIBUTES)),
    NUMBERS.map(lambda parts: f"[{':'.join(parts) or 'None'}]"),
)


@settings(max_examples=600)
@given(st.sampled_from(["", "1", "0, 2", "2, 1, 3"]), st.lists(STEPS, max_size=4))
def test_any_chain_gives_a_picture(shape, steps):
    assert "Storage 0" in draw_chain(shape, "".join(steps)).text


def test_the_controls_redraw_and_examples_fill_them_in():
    widget = playground()
    widget.controls["steps"].value = "[1]"
    assert widget.canvas.value == draw_chain("3, 4", "[1]").html
    for name, (shape, steps) in EXAMPLES.items():
        widget.controls["example"].value = name
        frame = draw_chain(shape, steps)
        assert widget.canvas.value == frame.html
        assert ("cannot merge" in frame.text) == (name == "a view that fails")
        assert "result" in frame.text
        assert widget.controls["example"].value == name
        widget.controls["steps"].value += ".t()"
        assert widget.controls["example"].value not in EXAMPLES
