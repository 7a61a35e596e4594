from lesson_files import Edit

INVITED = [
    Edit("Tens(7), 3", "Tens(5), 4", r"batch_size=4 +\[0 10 20 30\] \[40\]", hides="batch_size=3"),
    Edit("Tens(4), batch_size=2", "Tens(3), batch_size=5", r"^tensor\(\[ 0, 10, 20\]\)\s+StopIter"),
    Edit(
        '"apple": 1, "bread": 2, "cheese": 3', "0: 5, 1: 6", r"tensor\(\[5, 6\]\)", r"KeyError\(", 3
    ),
    Edit(".permute(2, 0, 1), label", ", label", r"\(8, 32, 48, 3\)", then=3),
    Edit("pictures, batch_size=8", "pictures, batch_size=3", r"batches: 22\n", then=1),
    Edit("len(line.split())", "line.split()[0]", r"epoch 1 +\['the' 'the' 'the'\]"),
    Edit("return 100", "return 7", r"len\(loader\): 3 +batches served: 3"),
    Edit("timeout=5", "timeout=0", "ran without an error", hides="requires timeout"),
    Edit("range(0, n, batch_size)", "range(1, n, batch_size)", "torch's: False", "True", then=1),
    Edit("else range(n)", "else list(range(n))", "torch's: True", "False", then=1),
    Edit("features, batch_size=4", "features, 4, drop_last=True", "ran without an error"),
    Edit("seed = 0", "seed = 7", r"seed 7\ntorch's +(.*)\n.*\nmine, one number later +\1"),
    Edit(
        "int(torch.randint(self.length, (), generator=self.generator))",
        "index",
        r"(?s)1000 different samples of 1000.*never served +nothing",
        then=2,
    ),
    Edit("SelfShuffling(1000), SelfShuffling(24)", "SelfShuffling(9), SelfShuffling(5)", "of 5\n"),
    Edit("3), shuffle=True", "3), batch_size=None, shuffle=True", r" \[0 1 2\]", hides=r"\[\["),
]
NUMBERS = {
    "smaller": [
        (r"batch_size=\d+", "batch_size=1"),
        (r"(Tens|sentences|shapes|SelfShuffling)\(\d+", r"\1(1"),
        (r"seed( ?= ?)0", r"seed\g<1>1"),
        (r"workers in \(0, 1\)", "workers in (0,)"),
    ],
    "larger": [
        (r"batch_size=\d+", "batch_size=17"),
        (r"(Tens|sentences|shapes|SelfShuffling)\(\d+", r"\1(250"),
        (r"seed( ?= ?)0", r"seed\g<1>99"),
        (r"workers in \(0, 1\)", "workers in (1, 4)"),
    ],
}
