"""Predictions for lesson 09, The GIL and worker processes."""

from loaderlab.course.predicting import Option, Quiz

four_threads_count = Quiz(
    "Four threads each run `total += one()` 300,000 times, under the GIL. What is `total`?",
    Option(
        "Exactly 1,200,000",
        "The GIL protects the interpreter's own data. Another thread can still get it between "
        "your read of `total` and your write.",
    ),
    Option(
        "Less, by a different amount on each run",
        "A thread that is paused between reading and writing later overwrites all that the "
        "others added meanwhile.",
        True,
    ),
    Option(
        "Exactly 300,000",
        "That would mean that each thread had its own `total`. Threads share their variables.",
    ),
)

who_lets_go = Quiz(
    "Both are written in C. Which lets other threads run meanwhile: `json.loads`, or Pillow's "
    "JPEG decoder?",
    Option("Both", "Being written in C is not enough. Think about what each of them produces."),
    Option(
        "Neither",
        "Many people believe this. But C code that uses no Python object can release the GIL.",
    ),
    Option(
        "Only `json.loads`",
        "It builds dicts, lists and strings all the time, and needs the GIL for each.",
    ),
    Option(
        "Only the decoder",
        "It turns one block of bytes into another. `json.loads` builds Python objects.",
        True,
    ),
)

notes_kept_by_workers = Quiz(
    "A dataset appends each index to its own list, `self.seen`. After an epoch of 8 samples with "
    "two workers, how long is `dataset.seen` in the notebook?",
    Option("0", "Each worker appended to its own copy, and the copies ended with them.", True),
    Option("4", "That is the length of each worker's copy. The notebook fetched no sample."),
    Option("8", "With threads it would be. Processes do not share Python objects."),
)

read_only_epoch = Quiz(
    "Two forked workers read a 40 MB list of strings in shuffled order, and change nothing. How "
    "much memory does each worker copy for itself?",
    Option(
        "Almost none",
        "Reading does write: taking a string from the list changes its reference count.",
    ),
    Option(
        "About 20 MB, for its half of the strings",
        "Memory is copied by the page, and a page holds about twenty of these strings. A random "
        "half of the strings touches nearly every page.",
    ),
    Option(
        "Nearly all 40 MB",
        "Each read writes a count, each write copies a page, and shuffling reaches every page.",
        True,
    ),
)
