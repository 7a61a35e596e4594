"""Predictions for lesson 02, Samplers."""

from loaderlab.course.predicting import Option, Quiz

shuffling_the_sampler = Quiz(
    "A loader has `batch_size=3`. What does adding `shuffle=True` change inside it?",
    Option(
        "Only the sampler: indices come in another order, and are grouped as before",
        "Ordering and grouping are two objects, and `shuffle` picks the first.",
        right=True,
    ),
    Option(
        "Only the batch sampler: it makes the same batches, and serves them in another order",
        "Then samples 0, 1 and 2 would always travel together.",
    ),
    Option(
        "The dataset: the loader keeps a shuffled copy of it",
        "A dataset may be far too large to copy. Only indices are ever shuffled.",
    ),
)

the_tenth_sample = Quiz(
    "`Chunks` was right for nine samples. What does the loader do with ten?",
    Option(
        "It serves a fourth batch, with one sample",
        "torch's own batch sampler would. But ours decides now, and `int(10 / 3)` is 3.",
    ),
    Option(
        "It raises an error, because the batches do not add up",
        "The loader never compares a sampler with the dataset. Serving only part is legitimate.",
    ),
    Option(
        "It serves the same three batches, and says nothing",
        "Index 9 is never asked for, in this epoch or in any other.",
        right=True,
    ),
)

three_weights = Quiz(
    "We pass three weights, one a class, and ask for 1,000 draws. What does the epoch hold?",
    Option(
        "About 333 images of each class",
        "The sampler would need to know the labels for that, and it was never given them.",
    ),
    Option(
        "The first three images, over and over",
        "Weight number `i` belongs to index `i`. Three weights describe a dataset of three.",
        right=True,
    ),
    Option(
        "Nothing: 3 weights for 1,000 samples is an error",
        "It was never given the dataset either, so it has nothing to compare the 3 with.",
    ),
)

ten_over_three_ranks = Quiz(
    "Ten samples, three ranks, no shuffling. Which indices does rank 1 get?",
    Option("4, 5, 6", "That would be a section each. The indices are dealt out like cards."),
    Option(
        "1, 4, 7",
        "The dealing is right, but rank 0 would get four and the others three. All get the same "
        "number.",
    ),
    Option(
        "1, 4, 7, 0",
        "The list is padded to 12 by starting over, and then dealt. Samples 0 and 1 come twice.",
        right=True,
    ),
)
