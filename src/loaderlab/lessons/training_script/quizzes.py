"""Predictions for lesson 15, Your own training script."""

from loaderlab.course.predicting import Option, Quiz

slowest_line_of_the_script = Quiz(
    "Which part of the script takes most of the loading time?",
    Option("Decoding and shrinking the photo", "That is often so, but these photos are small."),
    Option(
        "Finding the name of the mask",
        "It reads and parses the notes on all photos, to get one name.",
        right=True,
    ),
    Option("The two flips", "A flip copies a few thousand numbers, which is quick."),
)

blas_threads_in_a_worker = Quiz(
    "You run `python train.py` on 16 cores, with 8 workers. How many threads may NumPy's matrix "
    "products use, in all workers together?",
    Option("8", "torch limits its own threads to one in a worker. It does not limit NumPy's."),
    Option("16", "The workers do not know of each other, so they do not share the cores out."),
    Option("128", "Each of the 8 workers has a thread for each of the 16 cores.", right=True),
)

sorted_listings_pair_up = Quiz(
    "The photos are `1.png` to `32.png`, and the masks `1_mask.png` to `32_mask.png`. You sort "
    "both listings. How many photos get their own mask?",
    Option("All", "That needs both lists to sort alike. But the text after the number counts too."),
    Option("A few", "The two lists sort differently, since the names end differently.", right=True),
    Option("It depends on the machine", "Sorting gives the same order on every machine."),
)

labels_equal_inputs = Quiz(
    "In your own loop, a language model gets `cross_entropy(model(ids), ids)`. What happens?",
    Option("It learns to predict the next token", "Nothing in that line mentions the next token."),
    Option(
        "The loss falls to almost 0, and the model is useless",
        "Each label is the token that the model has just been given, so it learns to copy.",
        right=True,
    ),
    Option("The loss does not fall", "The task is very easy, so the loss falls quickly."),
)

is_the_data_right = Quiz(
    "Validation now has its own photos, and no flip. Every photo has its own mask file. Is the "
    "data right?",
    Option("Yes, if `diagnose` finds nothing", "It checks only rules that hold for every dataset."),
    Option("No, and `diagnose` will say why", "It cannot know what a mask means."),
    Option(
        "No, and `diagnose` will find nothing",
        "The fault that is left breaks a rule that only you know.",
        right=True,
    ),
)
