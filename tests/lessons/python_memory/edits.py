from lesson_files import Edit

_INTEGER = "7 * 2**60 + 5 * 2**30 + 3"
_THIN = "floats = floats[::1000]\narenas"
_AS_MANY_ARENAS = r"made +#+ (\d+)\n.* kept +#+ \1\n"
_CYCLE = "batch.first, sample.batch = sample, batch"

INVITED = [
    Edit(_INTEGER, '"cat"', shows=r"data +63 61 74 00 +value +'cat'"),
    Edit(_INTEGER, '(1.5, "cat")', shows=r"ob_item\[1\] .* pointer +→ 'cat'", hides=" value "),
    Edit(
        _INTEGER,
        "torch.arange(1000)",
        shows=r"(?s)Tensor \(1000,\) int64: \d\d bytes.*The values are not here",
    ),
    Edit(_INTEGER, "torch.ones(1, 2, 3).shape", shows=r"Size of 3: (56|64) bytes"),
    Edit(_INTEGER, "5", shows=r"immortal|: [\d,]{1,7} in the program"),
    Edit('float("1.5")', 'float("-2.25")', shows="ob_fval: -2.25", then=1),
    Edit(
        "c = a.copy()",
        "a = b = torch.ones(4); c = a[:2]",
        shows=r"count 1 +\._base → #0 \(dotted\)",
    ),
    Edit("[[]] * 3", "[[] for _ in range(3)]", shows=r"(?s)\[\[7\], \[\], \[\]\].*\[2\] → #3"),
    Edit(
        'sample["tokens"].append(0)',
        'sample = {**sample, "tokens": sample["tokens"] + [0]}',
        shows=r"epoch 2: \{'tokens': \[5, 6, 0\],",
        then=1,
    ),
    Edit("([], price, None, 5)", '("text", (), 1000)', shows="'1000': "),
    Edit("appends = 100_000", "appends = 0", shows=r"(?s)True.*0 appends, 0 resizes", then=1),
    Edit("length // 8", "length // 2", shows="capacities: False"),
    Edit(
        "bytes(479) for _ in range(3000)]\ndel",
        "bytes(600) for _ in range(3)]\ndel",
        shows="lies in no pool",
    ),
    Edit(_THIN, _THIN.replace("::1000", ":1000"), shows=r"1,000 kept +#", hides=_AS_MANY_ARENAS),
    Edit(_THIN, _THIN.replace("::1000", "::2"), shows=r"500,000 kept +#"),
    Edit(_CYCLE, "batch.first = sample", shows="dead weak reference", hides="cycle", then=2),
    Edit(
        _CYCLE,
        _CYCLE + "; sample.label, sample.image = None, torch.ones(4)[:2]",
        shows=r"Sample +count 1 - 1 inside = 0 outside",
        then=1,
    ),
    Edit(_CYCLE, _CYCLE + "; batch.all = [sample] * 20", shows="may be too high", then=1),
    Edit("batch.itself = batch", "pass", shows="after the loop: 0"),
    Edit("tensor[:10]", "tensor[:10].clone()", shows="keeps alive: +40 bytes"),
]

NUMBERS = {
    "smaller": [
        (r"\b(1_000_000|250_000|100_000|3000)\b", "2"),
        (r"Texts\(4\)", "Texts(1)"),
        (r"range\((3|20)\)", "range(0)"),
        (r"\[\[\]\] \* 3", "[[]] * 1"),
        (r"\b479\b", "1"),
    ],
    "larger": [
        (r"\b(250_000|100_000)\b", "400_000"),
        (r"Texts\(4\)", "Texts(9)"),
        (r"range\(20\)", "range(50)"),
        (r"\[\[\]\] \* 3", "[[]] * 30"),
        (r"\b479\b", "2000"),
    ],
}
