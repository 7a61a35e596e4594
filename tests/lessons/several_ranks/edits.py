from lesson_files import Edit

MAKE = """torch.manual_seed(0)
    training = DataLoader(RotatedFiles(FILES[rank::world_size]), BATCH_SIZE)
    return training, padded_loader(rank, world_size)"""
REPAIRS = {
    "rng-shared-by-ranks": ("manual_seed(0)", "manual_seed(rank)"),
    "ranks-padded": ("padded_loader", "exact_loader"),
    "ranks-uneven": ("FILES[rank::world_size]", "[SAMPLES[rank::world_size]]"),
}


def repaired(*codes):
    source = MAKE
    for code in codes:
        source = source.replace(*REPAIRS[code])
    left = [code for code in REPAIRS if code not in codes]
    shows = "(?s)Diagnosis" + "".join(f"(?=.*{code})" for code in left)
    other_gaps = "Not checked: (?!what would happen in workers|whether the splits overlap)"
    return Edit(MAKE, source, shows, hides="|".join([*codes, other_gaps]))


INVITED = [
    Edit(
        "own_files(rank, world_size))",
        "own_files(rank, world_size), join=True)",
        r"\(no batch\) +\(no batch\) +5\.680",
        hides="waits|failed",
        then=1,
    ),
    Edit("length = 10", "length = 12", r"0 more than once. Steps on each rank: 4, 4"),
    Edit("stream, BATCH_SIZE, num_workers=2", "stream, BATCH_SIZE", "rank: 3, 3", r"worker \d"),
    Edit("RANKS, num_workers=1", "RANKS", r"rank 0, seed +(\[.*)\nrank 1, seed +\1\n"),
    Edit("RANKS), 3", "RANKS), 5", r"kept stream, epoch 1 +\[2 3\]"),
    Edit(
        "ReduceOp.MAX",
        "ReduceOp.MIN",
        r"agreed steps\n +step 0 +step 1 +at the end",
        hides="waits|failed",
        then=2,
    ),
    *(repaired(code) for code in REPAIRS),
    repaired(*REPAIRS),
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
