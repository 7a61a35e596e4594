from lesson_files import Edit

LOADER = "[0, 10, 20, 30, 40, 50, 60, 70, 80, 90], batch_size=4"

INVITED = [
    Edit("batch_size=4", "batch_size=3", r"\[0 10 20\] \[30 40 50\] \[60 70 80\] \[90\]", then=1),
    Edit(
        "batch_size=4",
        "batch_size=4, drop_last=True",
        r"sampler +0 1 2 3 4 5 6 7 8 9\n",
        hides=r"80|\[8 9\]",
        then=1,
    ),
    Edit("batch_size=4", "batch_size=4, shuffle=True", "RandomSampler: picks the order", then=1),
    Edit("batch_size=4", "batch_size=None", "converts one sample", hides="batch sampler", then=1),
    Edit(LOADER, "[], batch_size=4", "dataset +nothing", then=1),
    Edit(LOADER, "[('a', 0.5), ('b', 1.5)], batch_size=4", r"\[\['a' 0.5\] \['b' 1.5\]\]", then=1),
    Edit("batch_size=0", "batch_size=1", "ran without an error", hides="positive integer"),
]
NUMBERS = {
    "smaller": [(r"batch_size=4", "batch_size=1, num_workers=1"), (r"\[0, 10, .*, 90\]", "[0]")],
    "larger": [
        (r"batch_size=4", "batch_size=64, num_workers=4"),
        (r"\[0, 10, .*, 90\]", "range(1000)"),
    ],
}
