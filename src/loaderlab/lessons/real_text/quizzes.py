"""Predictions for lesson 17, Real text."""

from loaderlab.course.predicting import Option, Quiz

size_of_a_pickled_dataset = Quiz(
    "A spawned worker gets a pickle of the dataset. With 100 times more text, how large is the "
    "pickle of `tokenized`?",
    Option("100 times larger", "That is true of a list, which holds the tokens itself."),
    Option(
        "About the same",
        "It holds the path of the Arrow file, and none of the tokens.",
        right=True,
    ),
    Option("It cannot be pickled", "An open file cannot. This dataset opens its file again."),
)

pad_token_is_end_token = Quiz(
    "We pad with `END`, and set every label that equals the pad token to -100. What does the "
    "trained model do?",
    Option("It writes well, and stops", "It can stop only if `END` was sometimes a label."),
    Option("It writes only padding", "That is the danger if padding does have labels."),
    Option(
        "It never stops",
        "The real `END` of each document equals the pad token, so it loses its label too.",
        right=True,
    ),
)

second_document_of_a_row = Quiz(
    "Two documents share a row, with `END` between them. What does the second need, to get the "
    "same result as when it is alone?",
    Option("Nothing more", "To attention, `END` is a token like any other. It blocks nothing."),
    Option("Positions that start at 0", "It needs those, but it can still look at the first one."),
    Option(
        "Those positions, and a mask",
        "It must be in the same places as before, and see the same tokens.",
        right=True,
    ),
)

workers_for_two_files = Quiz(
    "Two ranks, with two workers each, stream two files. How many of the four workers serve "
    "documents?",
    Option("Two", "Each rank gets one file, and only one worker reads that file.", right=True),
    Option("Four, each a quarter", "That needs four files. Workers do not divide a JSON file."),
    Option("Four, with repeats", "A stream of your own does that. This one divides its files."),
)
