from lesson_files import Edit

SAME = "The same batches as the unbroken run"

INVITED = [
    Edit(
        "sampler=counting(), num_workers=2)\nfirst",
        "sampler=counting(), num_workers=1)\nfirst",
        r"(?s)'yielded': 10.*Skipped \(dashed\): 4 samples",
    ),
    Edit("restarts(real, [STOP, None])", "restarts(real, [1, 2, None])", rf"(?s)run 3.*{SAME}"),
    Edit("size=5", "size=1", SAME, "Skipped|another order", then=2),
    Edit("before, after = 2, 3", "before, after = 3, 2", rf"(?s)\(\*\): 4 samples.*{SAME}"),
    Edit("WORKERS, generator=generator", "WORKERS", "nothing lost: equal weights. False", then=4),
]


def numbers(workers, batch_size, length, stop, seed, ranks):
    return [
        (r"num_workers=2\b", f"num_workers={workers}"),
        (r"STOP = 18, 2, 3", f"STOP = {length}, {batch_size}, {stop}"),
        (r"(manual_seed\(|Random\(|SAVE_EVERY = )0", rf"\g<1>{seed}"),
        (r"before, after = 2, 3", f"before, after = {ranks}"),
    ]


NUMBERS = {"smaller": numbers(0, 1, 1, 1, 3, "1, 1"), "larger": numbers(3, 5, 23, 7, 99, "4, 5")}
