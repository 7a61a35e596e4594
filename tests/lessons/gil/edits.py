from lesson_files import Edit

MY_WORK = "sorted(range(50_000), key=str)"

INVITED = [
    Edit("400, threads=2", "400, threads=3", r"(?s)in 3 threads.*thread 2"),
    Edit("[5_000] * 400", "[4_000_000] * 2", "computing and waiting, in turns"),
    Edit("steps, threads=4", "steps, threads=2", "of 600,000", hides="1,200,000", then=1),
    # A workload of one's own, in place of those that the text names.
    Edit(
        '"JPEG decode": lambda: Image.open(io.BytesIO(jpeg)).load(),',
        '"mine": lambda: sum(range(9_000)),',
        r"(?s)mine +0\n.*Python loop in 2 threads",
        hides=r"JPEG decode\b",
        then=5,
    ),
    Edit(MY_WORK, "zlib.compress(jpeg)", "my_work releases the GIL"),
    Edit(MY_WORK, 'text.split(",")', "my_work keeps the GIL"),
    Edit("image.reduce(6)", "image.reduce(20)", "as torch's: True", then=1),
    Edit("threads=2, workers=2", "threads=3, workers=0", r"threads=3 .*\nnum_workers=0 ", "=2"),
    Edit(
        "batch_size=2, num_workers=2",
        "batch_size=2, num_workers=0",
        r"(?s)list: +\[0, 1, 2, 3, 4, 5, 6, 7\].*shared memory: False",
    ),
    Edit("count=200_000", "count=3", "^3 captions"),
]


def numbers(workers, batch_size, length, seed):
    return [
        (r"\b(num_workers|workers|threads)=[24]\b", rf"\1={workers}"),
        (r"batch_size=(2|500)\b", f"batch_size={batch_size}"),
        (r"brighten=False\), 6", f"brighten=False), {batch_size}"),
        (r"shapes\(24, size=\(768, 768\)", f"shapes({length}, size=(200, 130), seed={seed}"),
        (r"RecordsVisits\(8\)", f"RecordsVisits({length})"),
        (r"count=200_000", f"count={length**3}"),
    ]


NUMBERS = {"smaller": numbers(1, 1, 1, 1), "larger": numbers(3, 700, 31, 5)}
