HEAD = "def count_batches(samples, batch_size): return "

WRONG = {
    "count_batches": [
        (HEAD + "samples // batch_size", "left over?"),
        (HEAD + "samples // batch_size + 1", "an extra batch"),
        (HEAD + "samples / batch_size", "always gives a `float`"),
        (HEAD + "round(samples / batch_size + 0.5)", "an extra batch"),
        (HEAD + "max(1, -(-samples // batch_size))", "With no samples"),
        (HEAD + "samples // batch_size + samples % batch_size", "How many full batches"),
        (HEAD + "str(samples)", "a whole number"),
        (HEAD + "print(3)", "`return` its result"),
        (HEAD + "samples // size", "NameError"),
    ]
}
RIGHT = {
    "count_batches": [
        HEAD + "len(range(0, samples, batch_size))",
        "import math\n" + HEAD + "math.ceil(samples / batch_size)",
        "import numpy\n" + HEAD + "numpy.ceil(samples / batch_size).astype(int)",
        "import torch\n" + HEAD + "torch.tensor(samples / batch_size).ceil().long()",
    ]
}
