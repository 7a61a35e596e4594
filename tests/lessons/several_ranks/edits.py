from lesson_files import Edit

INVITED = [
    Edit(
        "dist.get_world_size()))",
        "dist.get_world_size()), join=True)",
        r"\(no batch\) +\(no batch\) +5\.680",
        hides="waits|failed",
        then=1,
    ),
    Edit("length = 10", "length = 12", r"0 more than once. Steps on each rank: 4, 4"),
    Edit("stream, BATCH_SIZE, num_workers=2", "stream, BATCH_SIZE", "rank: 3, 3", r"worker \d"),
    Edit("RANKS, num_workers=1", "RANKS", r"rank 0, seed +(\[.*)\nrank 1, seed +\1\n"),
    Edit("RANKS), 3", "RANKS), 5", r"kept stream, epoch 1 +\[2 3\]"),
    Edit("[10, 2]", "[4, 4, 4]", r"\[4, 4, 4\] +0% +0%"),
]


def numbers(ranks, workers, batch_size, length, seed):
    return [
        (r"RANKS = 2", f"RANKS = {ranks}"),
        (r"num_workers=[12]\b", f"num_workers={workers}"),
        (r"range\(12\), 2", f"range({length}), {batch_size}"),
        (r"length = 10", f"length = {length}"),
        (r"seed = 0", f"seed = {seed}"),
    ]


NUMBERS = {"smaller": numbers(1, 0, 1, 1, 3), "larger": numbers(3, 3, 5, 70, 99)}
