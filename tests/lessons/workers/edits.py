from lesson_files import Edit

DICE = "DataLoader(Dice(), batch_size=None, num_workers=2"
HELPED = "batch_size=8, num_workers=2), epochs=2"

INVITED = [
    Edit("for n in (0, 2)", "for n in (1, 3)", r"num_workers=3 +(\[306 229 184\] ){3}", "=2"),
    Edit("4, 2, 0], num_workers=3", "4, 2, 0], num_workers=1", r"0 +\[3 1 4 2\] \[0\]", "worker 1"),
    Edit(
        "count_threads, num_workers=1",
        "count_threads, num_workers=0",
        r"in the main process: \d+\n.*shared memory: False",
    ),
    Edit("shapes(80,", "shapes(12,", r"(?s)2 batches in 1 epoch.*4 batches in 2 epochs", then=1),
    Edit(HELPED, HELPED.replace("workers=2", "workers=4"), r"(?s)num_workers=4: .*worker 3 +\|"),
    Edit("helped.timeline()", "loaderlab.tune(helped.loader, step=0.02)", "prefetch_factor="),
    Edit(
        "recording_sampler(), num_workers=2",
        "recording_sampler(), num_workers=3",
        r"(?s)24 indices.*28 indices",
    ),
    *(
        Edit(
            "Angles(), batch_size=2, num_workers=2",
            f"Angles(), batch_size=5, num_workers={workers}",
            rf"num_workers={workers}\nours +(.+)\ntorch's +\1$",
        )
        for workers in (3, 0)
    ),
    # With four samples there are still two workers, and each draws twice.
    Edit(
        "return 2\n",
        "return 4\n",
        r"(?s)worker 0 +worker 1 +worker 0 +worker 1\n.*636 same",
        hides=r"worker [23]|…\d+ same",
        then=2,
    ),
    Edit(DICE, DICE.replace("None", "2"), r"worker 0 +worker 1 +worker 0 +worker 1\n", "tensor"),
    Edit(DICE, DICE.replace("=2", "=0"), r"main process +main process\n", r"worker \d|same"),
    Edit(DICE, DICE.replace("=2", "=1"), r"worker 0 +worker 0\n", r"worker 1|…\d+ same"),
    Edit("range(1000), 4", "range(1000), 2", r"\[0, 0\]: 1000 of 1000.*\n.*\[0, 1\]: 7\d\d of"),
    Edit("kind(), 4, num_workers=2", "kind(), 4, drop_last=True, num_workers=2", r"7\]$", r"\[8"),
]


def numbers(workers, batch_size, length, seed):
    return [
        (r"num_workers=[23]\b", f"num_workers={workers}"),
        (r"angles\(2\)", f"angles({workers})"),
        (r"batch_size=[2348]\b", f"batch_size={batch_size}"),
        (r"return (12|10|6|2)\n", f"return {length}\n"),
        (r"LENGTH = 10", f"LENGTH = {length}"),
        (r"shapes\(80,", f"shapes({length},"),
        (r"range\((100|1000)\)(?=[:,])", f"range({length})"),
        (r"(seeded|default_rng)\(\d*\)", rf"\1({seed})"),
    ]


NUMBERS = {"smaller": numbers(1, 1, 1, 3), "larger": numbers(4, 5, 23, 99)}
