"""Predictions for lesson 01, Dataset and DataLoader."""

from loaderlab.course.predicting import Option, Quiz

loop_without_an_end = Quiz(
    "`Tens(3)` has a `__len__` of 3 and no `__iter__`. What does `for x in Tens(3)` do?",
    Option(
        "It yields 0, 10 and 20",
        "Then the loop would have to call `__len__`. A `for` loop never does.",
    ),
    Option(
        "It raises a `TypeError`: the object is not iterable",
        "When an object has no `__iter__`, Python tries to index it.",
    ),
    Option(
        "It never ends",
        "Python asks for items 0, 1, 2, 3 and so on until one raises `IndexError`. None does.",
        right=True,
    ),
)

string_keys = Quiz(
    "A dict has `__len__` and `__getitem__`. What does a loop over `DataLoader(prices)` give?",
    Option(
        "A `KeyError`",
        "The loader reads the length, 3, and asks for `prices[0]`. It never looks at the keys.",
        right=True,
    ),
    Option(
        "The three values",
        "The loader would have to know the keys. It asks a dataset only for its length.",
    ),
    Option(
        "The three keys",
        "A loop over the dict gives those. The loader does not loop over it. It indexes it.",
    ),
)

sixty_four_by_eight = Quiz(
    "There are 64 samples, each a tuple `(image, label)`, and `batch_size=8`. How many times does "
    "the loop run, and what does it get each time?",
    Option(
        "8 times, a list of 8 tuples",
        "That list exists for a moment, but then the loader merges its tuples.",
    ),
    Option(
        "8 times, a tuple of two tensors",
        "Almost. `images, labels = batch` would not show the difference, but the loader does "
        "not keep a plain tuple as a tuple.",
    ),
    Option(
        "8 times, a list of two tensors",
        "One tensor holds the 8 images and the other the 8 labels. The tuple has become a list.",
        right=True,
    ),
    Option(
        "64 times, an image and a label",
        "That is a loop over the dataset. A loop over the loader runs once for each batch.",
    ),
)

random_inside_getitem = Quiz(
    "A dataset ignores the index and returns a random one of its 1,000 samples. How many "
    "different samples does one epoch of 1,000 reads see?",
    Option(
        "All 1,000",
        "Only if no sample is drawn twice, and nothing here remembers what was drawn.",
    ),
    Option(
        "About 630",
        "Each read misses a given sample with probability 0.999, so all reads miss it with "
        "probability 0.999 ** 1000, which is 37%.",
        right=True,
    ),
    Option(
        "About 950",
        "Repeats are much more common than that. Late in the epoch, most reads are repeats.",
    ),
)
