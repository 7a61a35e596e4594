"""Predictions for lesson 11, the capstone."""

from loaderlab.course.predicting import Option, Quiz

who_is_never_scored = Quiz(
    "The validation set has 50 photos of each class, one class after another. How many of them "
    "were used for that score?",
    Option("All 150", "That is what `len(dataset)` says. The loader decides what is served."),
    Option(
        "100, about a third from each class",
        "That would happen with a shuffle. Without one, the same photos always come last.",
    ),
    Option(
        "100, and no triangle",
        "One batch is full. The rest make a short one, and they are all of one class.",
        right=True,
    ),
)

what_a_clean_report_means = Quiz(
    "`diagnose` finds no fault now. Which of these could still be wrong?",
    Option(
        "The pixels could be in the wrong places",
        "A tool can see that numbers repeat or go missing. It cannot know what they should show.",
        right=True,
    ),
    Option(
        "Reading could be changing the stored data",
        "A tool can test that without knowing your aim. It reads a sample twice, and compares.",
    ),
    Option("Nothing: the loader is correct", "No test can show that. It finds only some faults."),
)

is_training_augmented = Quiz(
    "`Pipeline.loaders` gives the dataset an `Augment`, and `split` turns it off for validation. "
    "Which photos are augmented?",
    Option("The training photos", "That is what the comment says, and what its author believed."),
    Option("None", "A `Subset` copies nothing. Both parts use one dataset.", right=True),
    Option("All of them", "The assignment does change a dataset. Which parts use that dataset?"),
)

where_a_photo_spends_its_time = Quiz(
    "Reading a photo means decoding the JPEG, normalising it and shrinking it. Where does most of "
    "the time go?",
    Option(
        "Reading the file from the disk",
        "That is slow over a network. These files are small, and the system has them in memory.",
    ),
    Option(
        "Decoding, the only step with a clever algorithm",
        "Decoders have been improved for decades. Arithmetic on large arrays often costs more.",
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
        "That happens to streams. Here the main process still gives out the indices.",
    ),
)
