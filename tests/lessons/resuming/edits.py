from lesson_files import Edit

SAME = "The same batches as the unbroken run"

INVITED = [
    Edit("checkpoint, steps=5", "checkpoint, steps=2", rf"(?s)undone +undone\n.*{SAME}"),
    Edit(
        "[make(num_workers=2), make()]",
        "[make(num_workers=1), make()]",
        r"(?s)'position': 10.*Skipped \(dashed\): 4 samples",
    ),
    Edit("for n in (2, 0)", "for n in (2, 3, 1)", rf"(?s)run 3.*{SAME}"),
    # The edit above is still in place.
    Edit("torch.manual_seed(0)\ntheirs", "torch.manual_seed(1)\ntheirs", "True", "False"),
    Edit("size=5", "size=1", SAME, "Skipped|another order", then=2),
    Edit("before, after = 2, 3", "before, after = 3, 2", rf"(?s)\(\*\): 4 samples.*{SAME}"),
    Edit(", generator=torch.Generator()", "", r"all parts +(· ){12}≠", then=2),
]


def numbers(workers, batch_size, length, seed, steps, ranks):
    return [
        (r"num_workers=[12]\b", f"num_workers={workers}"),
        (r"LENGTH, BATCH_SIZE = 18, 2", f"LENGTH, BATCH_SIZE = {length}, {batch_size}"),
        (r"(seed=|manual_seed\(|Random\()0", rf"\g<1>{seed}"),
        (r"steps=\d+", f"steps={steps}"),
        (r"before, after = 2, 3", f"before, after = {ranks}"),
    ]


NUMBERS = {"smaller": numbers(0, 1, 1, 3, 1, "1, 1"), "larger": numbers(3, 5, 23, 99, 7, "4, 5")}
