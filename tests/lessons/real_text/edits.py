from lesson_files import Edit

SENTENCE = '"The loader returns batches of 猫."'

INVITED = [
    Edit("shuffle(seed=rank)", "shuffle(seed=0)", "Every document was served once", "never"),
    Edit(SENTENCE, '"A very long sentence. " * 9', "Only the first 24 tokens"),
    Edit(SENTENCE, '""', r"token +<end>\ninput_ids +1"),
    Edit(SENTENCE, '"Each object has a <b>type</b>."', r"token +Each +object +has +a +< +b"),
    Edit('{"labels": by_value(batch)}', '{"labels": by_mask(batch)}', r"15 +1 +\(-100\)"),
    Edit("python_docs(files=2)", "python_docs(files=4)", r"rank 1, worker 1 +(\(0\) +){3}211"),
    Edit("python_docs(files=2)", "python_docs(files=3)", r"rank 1, worker 1 +\(0\) +140"),
]

NUMBERS = {
    "smaller": [
        (r"files=\d", "files=1"),
        (r"most_common\(\d+\)", "most_common(1)"),
        (r"\(8, 800\)", "(1, 2)"),
        (r"\* 20\)", "* 1)"),
        (r"buffer_size=100\b", "buffer_size=2"),
        (r"stopped, 300", "stopped, 1"),
        (r"0, 2, 128, 8, 0", "0, 1, 32, 64, 0"),
    ],
    "larger": [
        (r"files=\d", "files=11"),
        (r"most_common\(800\)", "most_common(5000)"),
        (r", 32, collate_fn", ", 1000, collate_fn"),
        (r"buffer_size=100\b", "buffer_size=5000"),
        (r"stopped, 300", "stopped, 5000"),
        (r"seed=0", "seed=7"),
        (r"0, 2, 128, 8, 0", "3, 1, 256, 16, 1"),
    ],
}
