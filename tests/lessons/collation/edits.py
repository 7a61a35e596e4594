from lesson_files import Edit

LISTS = "draw_collation([[1, 2, 3], [4, 5, 6]])"

INVITED = [
    Edit(LISTS, "draw_collation([[1, 2, 3]])", r"\(1,\) int64 \[3\]", hides="sample 1"),
    Edit(
        LISTS,
        "draw_collation([torch.tensor([1, 2, 3]), torch.tensor([4, 5, 6])])",
        r"the batch\nTensor \(2, 3\)",
    ),
    Edit(
        "default_collate([0.5, 1.5]))", "default_collate([0.5, 1.5]).float())", "without an error"
    ),
    Edit("in (None, 1)", "in (2,)", r"batch_size=2: torch.Size\(\[2, 5\]\)"),
    Edit("yield list(", "yield reversed(", r"\[2 1 0\].*\n.*\ndataset +\[3 2 1\]"),
    # The last edit of a cell stays, and the next cell needs the indices in their first order.
    Edit("(self.length + 2) // 3", "self.length // 2", r"4 batches: \[\[1, 4, 9\]"),
    Edit("length = 10", "length = 4", r"1 to 4\nThrees +\[1 4 9\] \[16\]\n"),
    Edit("batch_size = 16", "batch_size = 1", "batches of 1: 0% of", hides="16 ×", then=1),
    Edit("batch_size = 16", "batch_size = 500", r"batches of 500.*\n\[500 ×", then=1),
    Edit("40, None, 60", "40, 50, 60", r"(?s)without an error.*\[\]", r"dataset\[", then=1),
    Edit("readings, batch_size=2", "readings, batch_size=3", r"(?s)NoneType.*dataset\[4\]", then=1),
    Edit(".fill_(index)", ".fill_(index).clone()", r"\[\[0 0\] \[1 1\] \[2 2\]\]", then=2),
    Edit("row *= 10", "row = row * 10", r"epoch 2 tensor\(\[10, 20, 30\]\)", "-mutated", 1),
    Edit("self.table[indices]", "-self.table[indices]", "the same batches: False", then=1),
]

NUMBERS = {
    "smaller": [
        (r"batch_size=\d+", "batch_size=1"),
        (r"batch_size = 16", "batch_size = 2"),
        (r"sentences\(2000\)", "sentences(3)"),
        (r"range\(1, 10\)", "range(1, 2)"),
        (r"length = 10", "length = 2"),
        (r"return 6", "return 1"),
        (r"seed=0", "seed=1"),
    ],
    "larger": [
        (r"batch_size=\d+", "batch_size=50"),
        (r"batch_size = 16", "batch_size = 300"),
        (r"sentences\(2000\)", "sentences(3001, seed=2)"),
        (r"range\(1, 10\)", "range(1, 30)"),
        (r"length = 10", "length = 41"),
        (r"return 6", "return 70"),
        (r"seed=0", "seed=7"),
        (r"(DataLoader\((?:photos|pairs), batch_size=50)", r"\1, num_workers=1"),
    ],
}
