HEAD = "def count_batches(samples, batch_size): return "

WRONG = {
    "count_batches": [
        (HEAD + "samples // batch_size", "left over?"),
        (HEAD + "samples // batch_size + 1", "an extra batch"),
        (HEAD + "samples / batch_size", "always gives a `float`"),
        (HEAD + "print(3)", "`return` its result"),
        (HEAD + "samples // size", "NameError"),
    ]
}
RIGHT = {"count_batches": [HEAD + "len(range(0, samples, batch_size))"]}
