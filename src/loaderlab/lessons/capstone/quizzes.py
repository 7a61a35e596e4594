"""Predictions for lesson 11, the capstone."""

from loaderlab.course.predicting import Option, Quiz

who_is_never_scored = Quiz(
    "The validation set has 50 photos of each class, one class after another. How many of them "
    "went into that score?",
    Option("All 150", "That is what `len(dataset)` says. The loader decides what is served."),
    Option(
        "100, about a third from each class",
        "It would be so with a shuffle. Without one, the same photos always come last.",
    ),
    Option(
        "100, and not one triangle",
        "One batch is full. The rest make a short one, and they are all of one class.",
        right=True,
    ),
)

what_a_clean_report_means = Quiz(
    "`diagnose` finds no fault now. Which of these could still be wrong?",
    Option(
        "The pixels could be nonsense",
        "A tool can see that numbers repeat or go missing. It cannot know what they should show.",
        right=True,
    ),
    Option(
        "Reading could be changing the stored data",
        "That is a mechanism, and can be tested without knowing your aim: read twice and compare.",
    ),
    Option("Nothing: the loader is correct", "No test can say that. It says what it did not find."),
)

is_training_augmented = Quiz(
    "`Pipeline.loaders` gives the dataset an `Augment`, and `split` turns it off for validation. "
    "Which photos are augmented?",
    Option("The training photos", "That is what the comment says, and what its author believed."),
    Option("None", "A `Subset` copies nothing. Both parts point at one dataset.", right=True),
    Option("All of them", "The assignment does reach the dataset. The question is whose it is."),
)

where_a_photo_spends_its_time = Quiz(
    "Reading a photo means decoding the JPEG, normalising it and shrinking it. Where does most of "
    "the time go?",
    Option(
        "Fetching the file from the disk",
        "It can, over a network. These files are small, and the system has them in memory.",
    ),
    Option(
        "Decoding, the only step with a clever algorithm",
        "Decoders have been tuned for decades. Plain arithmetic on large arrays often costs more.",
    ),
    Option(
        "What comes after decoding",
        "Each step there reads or writes nearly a million numbers of eight bytes.",
        right=True,
    ),
)

workers_change_only_speed = Quiz(
    "The pipeline had no fault before we added workers, and no line of the dataset has changed "
    "since. What does `diagnose` say now?",
    Option(
        "Still no fault",
        "Workers run copies of the dataset. Is there anything in it that should not be copied?",
    ),
    Option(
        "The workers draw the same random numbers",
        "Our own repair stored a generator, and each worker now has a copy of it.",
        right=True,
    ),
    Option(
        "Each photo is served twice",
        "That happens to streams. Here the main process still deals the indices.",
    ),
)
