"""Predictions for lesson 10, Tar shards and random access."""

from loaderlab.course.predicting import Option, Quiz

second_header = Quiz(
    "A tar works in blocks of 512 bytes. Its first member has a header of one block and 700 bytes "
    "of data. How many bytes come before the second member's header?",
    Option("700", "That leaves out the first header, which comes before the data."),
    Option("1,212", "That is where the data ends. A header never begins in the middle of a block."),
    Option(
        "1,536",
        "One block of header and two of data. The last 324 bytes are zeros that fill the block.",
        right=True,
    ),
    Option(
        "Where the table of contents says",
        "A zip file has a table of contents. A tar has none, and that is this lesson's problem.",
    ),
)

first_buffered_batch = Quiz(
    "The shards hold 200 circles, then 200 squares, then 200 triangles. They stream through "
    "a buffer of 100. What is in the first batch of 30?",
    Option(
        "Only circles",
        "A buffer can only serve what has entered it, and no square has been read yet.",
        right=True,
    ),
    Option(
        "Mostly circles, and a few of the others",
        "The others are not just unlikely. They have not been read yet.",
    ),
    Option(
        "About ten of each class",
        "That needs a choice among all 600, as `shuffle=True` makes. The buffer holds only 100.",
    ),
)

second_epoch_of_shards = Quiz(
    "A WebDataset has `shardshuffle=30` and no seed. In which order does its second epoch read the "
    "30 shards?",
    Option("In a new random order", "A `DataLoader` with `shuffle=True` does that. This does not."),
    Option(
        "In the same order as the first epoch",
        "The dataset picks one seed when it is made, and starts from it in every epoch.",
        right=True,
    ),
    Option("In stored order", "Every epoch is shuffled. The question is which seed it uses."),
)

first_wids_read = Quiz(
    "The shard is a local file of 960 photos. On the first read, wids does one job whose time "
    "grows with the shard's size in bytes. Which job?",
    Option(
        "It scans the headers to find the offsets",
        "It does scan them, but it skips the data. That cost grows with the number of members.",
    ),
    Option(
        "It checks the `md5sum` from the index",
        "A good guess, because the index has one. But `ShardListDataset` never compares it.",
    ),
    Option("It decodes every image", "Only the image that you ask for is decoded."),
    Option(
        "It copies the whole shard",
        "wids treats a local path like a remote one, and downloads it into its cache folder.",
        right=True,
    ),
)

shard_openings = Quiz(
    "By default, wids keeps 10 shards open. One epoch reads 600 samples from 30 shards in a fully "
    "random order. About how many times does wids open a shard?",
    Option("30", "That would need all 30 to stay open. Opening the eleventh closes another."),
    Option(
        "400",
        "The chance that a read finds its shard open is 10 in 30. All other reads must open one.",
        right=True,
    ),
    Option("600", "Not every time: a third of the shards are open at any moment."),
)
