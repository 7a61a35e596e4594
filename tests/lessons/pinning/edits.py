from lesson_files import Edit

NEW = 'Buffer(48 * PAGE_SIZE) as buffer:\n    moments = {"just'
FAULTS = "Buffer(4 * MiB) as buffer:\n    first"
LOCK = "Buffer(4 * MiB) as buffer:\n    before"
RAM = "8, 12, 2, 256"

INVITED = [
    Edit(NEW, NEW.replace("48 * PAGE_SIZE", "100"), "one byte written: 1 of 1 in"),
    Edit(NEW, NEW.replace("48", "1024"), r"written: 1 of 1,024 in RAM\n\.{128}\+\.{127}\n"),
    Edit(FAULTS, FAULTS.replace("4 * MiB", "300 * PAGE_SIZE"), r"300 pages: 3\d\d faults"),
    Edit(FAULTS, FAULTS.replace("4 * MiB", "2.5 * PAGE_SIZE"), r"3 pages: \d faults"),
    Edit("Buffer(6 * PAGE_SIZE)", "Buffer(PAGE_SIZE + 1)", r"(?s)\[0, 0\].*returned 0.*\[1, 1\]"),
    # A system may have a lower limit than this.
    Edit(LOCK, LOCK.replace("4 *", "1 *"), "1024 KiB locked;|refused to lock 1,024 KiB"),
    Edit(LOCK, LOCK.replace("4 * MiB", "64 * KiB"), r"^64 KiB locked; .*\n0 KiB locked after"),
    Edit("(4 * MiB, 0)", "(0.5 * MiB, 0)", "512 KiB, with EPERM"),
    Edit('"set": {PretendTensor()}', '"set": [PretendTensor()]', r"'set': list\n.*✓ pinned"),
    Edit(
        "Record(PretendTensor())",
        "SimpleNamespace(image=PretendTensor())",
        r"(?s)SimpleNamespace\n.*not pinned.*same picture: True",
        then=1,
    ),
    Edit("SimpleNamespace(images", "dict(images", r"\w", hides="batch-not-pinnable"),
    Edit(RAM, "8, 12, 2, 222", "float32: 24.9 GiB of data, in 25.0 GiB"),
    Edit(RAM, "8, 12, 2, 223", "float32: 25.0 GiB of data, in 50.0 GiB"),
    Edit(RAM, "1, 1, 1, 1", "2 batches of torch.uint8: .* of data"),
    *(
        Edit("explore_transfers()", f"draw_transfers({settings})", f"Five steps take {ms} ms")
        for settings, ms in [
            ("True, True, True", 56),
            ("False, True, True", 95),
            ("True, False, True", 56),
            ("True, True, False", 80),
            ("True, True, True, copy_ms=20", 110),
            ("True, True, True, copy_ms=1, compute_ms=40", 201),
            ("False, False, False, copy_ms=1, compute_ms=40", 208),
        ]
    ),
]

NUMBERS = {
    "smaller": [
        (r"Buffer\([^)]*\)", "Buffer(1)"),
        (r"batch_size=3", "batch_size=1"),
        (r"ones\(64,", "ones(1,"),
        (RAM, "1, 0, 1, 1"),
        (r"range\(4\)", "range(1)"),
    ],
    "larger": [
        (r"Buffer\([^)]*\)", "Buffer(16 * MiB + 1)"),
        (r"batch_size=3", "batch_size=8, num_workers=1"),
        (r"ones\(64,", "ones(100,"),
        (RAM, "16, 32, 4, 1000"),
        (r"range\(4\)", "range(50)"),
        (r"batch_size=None", "batch_size=None, num_workers=4"),
    ],
}
