from lesson_files import Edit

FIRST_LOOP = "[8] * 10):\n    gpu.compute(10)\n\n"
RAM = "8, 12, 2, 256"

INVITED = [
    Edit(FIRST_LOOP, FIRST_LOOP.replace("8", "20"), "waited 200 ms .* idle for 119 ms"),
    Edit("Buffer(48 * PAGESIZE)", "Buffer(100)", "one byte written: 1 of 1 in"),
    Edit("48 * PAGESIZE", "1024 * PAGESIZE", r"written: 1 of 1,024 in RAM\n\.{128}\+\.{127}\n"),
    Edit('"set": {PretendTensor()}', '"set": [PretendTensor()]', r"set +\['pinned'\]"),
    Edit(RAM, "8, 12, 2, 222", "float32: 24.9 GiB of data, in 25.0 GiB"),
    Edit(RAM, "8, 12, 2, 223", "float32: 25.0 GiB of data, in 50.0 GiB"),
]

NUMBERS = {
    "smaller": [
        (r"Buffer\([^)]*\)", "Buffer(1)"),
        (r"batch_size=3", "batch_size=1"),
        (r"\[8\] \* 10", "[]"),
        (r"compute\(10\)", "compute(0)"),
        (RAM, "1, 0, 1, 1"),
    ],
    "larger": [
        (r"Buffer\([^)]*\)", "Buffer(2**24 + 1)"),
        (r"batch_size=3", "batch_size=8, num_workers=1"),
        (r"\[8\] \* 10", "[80.5] * 1000"),
        (RAM, "16, 32, 4, 1000"),
    ],
}
