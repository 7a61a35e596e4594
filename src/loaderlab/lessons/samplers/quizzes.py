"""Predictions for lesson 02, Samplers."""

from loaderlab.course.predicting import Option, Quiz

shuffling_the_sampler = Quiz(
    "A loader has `batch_size=3`. What does adding `shuffle=True` change inside it?",
    Option(
        "Only the sampler: indices come in another order, and are grouped as before",
        "One object orders the indices, and another groups them. `shuffle` chooses the first.",
        right=True,
    ),
    Option(
        "Only the batch sampler: it makes the same batches, and serves them in another order",
        "Then samples 0, 1 and 2 would always be in the same batch.",
    ),
    Option(
        "The dataset: the loader keeps a shuffled copy of it",
        "A dataset may be far too large to copy. Only indices are ever shuffled.",
    ),
)

the_tenth_sample = Quiz(
    "`Chunks` is right for nine samples in batches of three. What does it do with ten?",
    Option(
        "It serves a fourth batch, with one sample",
        "The batch sampler of torch would. But in ours, `int(10 / 3)` is 3.",
    ),
    Option(
        "It raises an error, because one sample is in no batch",
        "The loader never compares a sampler with the dataset. A sampler may serve only a part.",
    ),
    Option(
        "It serves the same three batches, and gives no warning",
        "Index 9 is never asked for, in this epoch or in any other.",
        right=True,
    ),
)

three_weights = Quiz(
    "We pass these three weights, and ask for 1,000 draws. What does the epoch hold?",
    Option(
        "About 333 images of each class",
        "The sampler would need to know the labels for that, and it was never given them.",
    ),
    Option(
        "The first three images, again and again",
        "Weight number `i` belongs to index `i`. Three weights describe a dataset of three.",
        right=True,
    ),
    Option(
        "Nothing: 3 weights for 1,000 samples is an error",
        "The sampler was never given the dataset, so it cannot know that there are 1,000.",
    ),
)

ten_over_three_ranks = Quiz(
    "Ten samples, three ranks, no shuffling. Which indices does rank 1 get?",
    Option("4, 5, 6", "That is one section. But the ranks take one index each, in turn."),
    Option(
        "1, 4, 7",
        "The ranks do take turns. But then rank 0 would get four indices and the others three. "
        "All ranks get the same number.",
    ),
    Option(
        "1, 4, 7, 0",
        "Indices 0 and 1 are added again, to make 12. Then the ranks take turns.",
        right=True,
    ),
)
