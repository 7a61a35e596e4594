"""Predictions for lesson 00, Start here."""

from loaderlab.course.predicting import Option, Quiz

ten_in_fours = Quiz(
    "Ten samples go into a loader with `batch_size=4`. What comes out?",
    Option(
        "Two batches of four",
        "That would lose two samples. A loader does that only when you ask, with `drop_last=True`.",
    ),
    Option(
        "Two batches of four and one batch of two",
        "`batch_size` is an upper limit. The last batch takes whatever is left.",
        right=True,
    ),
    Option(
        "Three batches of four, with extra samples in the last one",
        "The loader would have to invent or repeat samples. By default it does neither.",
    ),
)
