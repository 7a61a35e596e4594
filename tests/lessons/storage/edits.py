import sys

from lesson_files import Edit

OR_NOT_HERE = "|Not possible on this machine"

INVITED = [
    Edit("(1.0, 0.9, 0.5, 0.1)", "(2.0, 0.0)", r"(?s)200%.*finds 100%.* 0% .*finds 0%"),
    Edit("shuffled[:256]", "shuffled[:1]", r"shuffled: we expect 1 pages" + OR_NOT_HERE),
    Edit("shuffled[:8]", "in_order[:1]", r"1 asked for" + OR_NOT_HERE),
    Edit("Rows(map_file, raw", "Rows(load_file, raw", r"and 16.0 MiB after"),
    Edit(
        "row_group_size=1024",
        "row_group_size=16",
        r"(?s)32 reads, 1 MiB.*pyarrow read: True",
        then=3,
    ),
    # In the learner's copy, the two cells after this one run the loader and diagnose it.
    Edit(
        "if self.file is None:",
        "if self.opened_by != os.getpid():",
        r"(?s)(same worker opened.*){4}cannot be pickled"
        if sys.platform == "linux"
        else "needs Linux",
        hides="share one position|the main process opened",
        then=2,
    ),
]


def numbers(workers, batch_size, count, size, rows, seed):
    return [
        (r"num_workers=2", f"num_workers={workers}"),
        (r"batch_size=64", f"batch_size={batch_size}"),
        (r"16_384, 1024", f"{count}, {size}"),
        (r"row_group_size=1024", f"row_group_size={rows}"),
        (r"default_rng\(0\)", f"default_rng({seed})"),
    ]


NUMBERS = {"smaller": numbers(1, 1, 3, 12, 1, 3), "larger": numbers(3, 500, 5000, 5000, 777, 99)}
