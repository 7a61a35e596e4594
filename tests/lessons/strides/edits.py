from lesson_files import Edit


def in_the_playground(steps, shows, hides="", shape="3, 4"):
    return Edit("playground()", f"playground({shape!r}, {steps!r})", shows, hides)


INVITED = [
    Edit("a = m.t()  #", "a = m.t().clone()  #", r"same storage: False"),
    Edit("a = m.t()  #", "a = m.T  #", r"a: \(4, 3\) strides \(1, 4\)\nsame storage: True"),
    Edit("walk(a.t())", "walk(a.view(2, 2, 3)[1])", r"\[0, 16, 32, 4, 20, 36\]"),
    Edit("layout(a).offsets == walk(a))", "layout(m).offsets == walk(a))", "our walk: False"),
    Edit("(4, 2), 5), sliced", "(4, 2), 4), sliced", r"equals the slice: +False"),
    Edit(
        "(4, 5), (2, 1), 0)", "(4, 5), (1, 1), 0)", r"overlapping\nshape \(4, 5\)  strides \(1, 1\)"
    ),
    Edit(
        "in [(2, 2, 3), (3, 2, 2)]",
        "in [(12,), (4, 3, 1)]",
        r"\(12,\)\) fails.*\n.*1\)\) has strides",
    ),
    Edit("explain_view(a, (3, 2, 2))", "explain_view(a, (4, 3, 1))", ": a view", "cannot merge"),
    Edit("explain_view(a, (3, 2, 2))", "explain_view(a, 2, -1, 3)", r"to \(2, 2, 3\): a view"),
    in_the_playground("[:, :2].view(6)", "Dimensions 0 and 1 cannot merge"),
    in_the_playground("[:, ::2].view(6)", r"shape \(6,\)  strides \(2,\)", "torch raises"),
    in_the_playground(".t().t().contiguous()", r"\.contiguous\(\) .* yes +same", "copy of"),
    in_the_playground("[0].expand(250_000_000, 4)", "Storage 0: 48 B", "Storage 1"),
    in_the_playground(".as_strided((2, 2), (4, 2), 5)", r"strides \(4, 2\)  offset 5"),
    in_the_playground("torch.flip(x, dims=[0])", "copy of 48 B"),
    in_the_playground(".T", r"shape \(4, 3, 2\)  strides \(1, 4, 12\)", shape="2, 3, 4"),
    Edit("other.view(-1)[::5]", "other.reshape(-1)[::5]", "ran without an error"),
    Edit("torch.tensor([16_777_217])", "torch.tensor([1, 2])", r"\[1, 2\] become \[1.0, 2.0\]"),
    Edit("np.ascontiguousarray(mirrored)", "mirrored.copy()", r"tensor\(\[\[ 3\.,  2\."),
    Edit("decoded.permute(2, 0, 1)", "decoded.permute(2, 0, 1).flip(2)", "Figure"),
    Edit("16, 32]", "16, 32, 64]", r"add 250,000 floats(?s:.*)stride 64"),
    Edit("torch.rand(2, 1024, 1024)", "torch.rand(2, 64, 64)", r"two \(64, 64\) tensors", "1024"),
    Edit("clip = recording[:16]", "clip = recording[:32:2]", r"clip.contiguous\(\): 2 kB"),
    Edit("batch_size=None", "batch_size=2", "view +128 bytes of values arrived on 128 bytes"),
]

NUMBERS = {
    "smaller": [
        (r"num_workers=1", "num_workers=0"),
        (r"return 4", "return 1"),
        (r"250_000", "100"),
        (r"\[:16\]", "[:1]"),
        (r"1024", "2"),
        (r"range\(2\)", "range(1)"),
        (r"size=\(96, 72\)", "size=(8, 9), seed=1"),
        (r"torch.ones\(3, 4", "torch.ones(1, 1"),
    ],
    "larger": [
        (r"num_workers=1", "num_workers=4"),
        (r"batch_size=None", "batch_size=3"),
        (r"return 4", "return 10"),
        (r"250_000", "400_000"),
        (r"\[:16\]", "[:1000]"),
        (r"range\(2\)", "range(7)"),
        (r"size=\(96, 72\)", "size=(100, 160), seed=7"),
        (r"torch.ones\(3, 4", "torch.ones(30, 7"),
        (r"m = flat.view\(3, 4\)", "m = flat.view(2, 6)"),
    ],
}
