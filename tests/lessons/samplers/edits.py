from lesson_files import Edit

INVITED = [
    Edit("size = 3\nshort", "size = 2\nshort", r"short +(\[\d+ \d+\].*)\nlong +\1"),
    Edit('{"batch_size": 2}', '{"batch_size": 1}', "accepted together with {'batch_size': 1}"),
    Edit("range(5), 12, [2, 4, 6]", "range(2), 3, [9]", r"SubsetRandomSampler\(\[9\]\) +9"),
    Edit("[1, 9], 3", "[0, 0, 1], 3", r"tensor\(\[ +0, +0, 10000\]\)", hides=r"\[1, 9\]", then=1),
    Edit("(index for index in reversed(range(len(tens))))", "[6, 5]", r"epoch 1 +\[60 50\]"),
    Edit("length = 14", "length = 12", "ok: True", "fault"),
    Edit("[(10, 3), (9, 4), (9, 10)]", "[(5, 2)]", r"1 to 5, batch_size=2 +\[1 2\] \[3 4\]$"),
    Edit("epochs = 3", "epochs = 1", "epochs=1 ", hides="epochs=3"),
    Edit(
        "(class_weights, num_samples=len(labels)",
        "(class_weights, num_samples=40",
        r"#+ 40 +[123] of 900",
    ),
    Edit("more = 20", "more = 2", "epochs=2 ", hides="epochs=20"),
    Edit(
        "range(10), 3\n", "range(2), 4\n", r"(?s)2 samples over 4 ranks.*torch's: True", "False", 2
    ),
    Edit("seeded(seed + epoch)", "seeded(seed + epoch + 1)", "equal to torch's: False"),
    Edit("world_size = range(5), 2", "world_size = range(5), 1", "reports 1 of 5 = 20%"),
    Edit("world_size = range(5), 2", "world_size = range(5), 4", "reports 2 of 8 = 25%"),
]
NUMBERS = {
    "smaller": [
        (r"batch_size=3\b", "batch_size=1"),
        (r"batch_size=50", "batch_size=32"),
        (r"range\(10\)", "range(2)"),
        (r"\[:30\]", "[:1]"),
        (r"seed( ?= ?)0", r"seed\g<1>1"),
        (r"more = 20", "more = 1"),
        (r"range\(5\), 2", "range(5), 1"),
    ],
    "larger": [
        (r"tens, batch_size=3\b", "tens, batch_size=11, num_workers=1"),
        (r"batch_size=50", "batch_size=256"),
        (r"range\(10\)", "range(301)"),
        (r"\[:30\]", "[:300]"),
        (r"seed( ?= ?)0", r"seed\g<1>99"),
        (r"(data, ranks = .*), 3", r"\1, 8"),
    ],
}
