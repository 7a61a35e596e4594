"""Predictions for lesson 10, Tar shards and random access."""

from loaderlab.course.predicting import Option, Quiz

second_header = Quiz(
    "A tar works in blocks of 512 bytes. Its first member has a header of one block and 700 bytes "
    "of data. At which offset does the second member's header begin?",
    Option("700", "That leaves out the first header, which comes before the data."),
    Option("1,212", "That is where the data ends. A header never begins in the middle of a block."),
    Option(
        "1,536",
        "One block of header and two of data. The last 324 bytes are padding.",
        right=True,
    ),
    Option(
        "Wherever the table of contents says",
        "A zip file has a table of contents. A tar has none, which is this lesson's whole problem.",
    ),
)

first_buffered_batch = Quiz(
    "The shards hold 200 circles, then 200 squares, then 200 triangles. They stream through "
    "`.shuffle(100)`. What is in the first batch of 30?",
    Option(
        "Only circles",
        "A buffer can only hand out what has entered it, and no square has been read yet.",
        right=True,
    ),
    Option(
        "Mostly circles, and a few of the others",
        "That would be so if far samples were merely unlikely. They have not been read at all.",
    ),
    Option(
        "About ten of each class",
        "That takes a choice among all 600, as `shuffle=True` makes. The buffer sees 100.",
    ),
)

first_wids_read = Quiz(
    "The shard is a local file of 960 photos. Which job does wids do on the first read that grows "
    "with the shard's size in bytes?",
    Option(
        "It walks the headers to find the offsets",
        "It does walk them, but it hops over the data. That cost grows with the number of members.",
    ),
    Option(
        "It checks the `md5sum` from the index",
        "A fair guess, as the index records one. `ShardListDataset` never compares it.",
    ),
    Option("It decodes every image", "Only the image that you ask for is ever decoded."),
    Option(
        "It copies the whole shard",
        "wids treats a local path like a remote one, and downloads it into its cache folder.",
        right=True,
    ),
)

shard_openings = Quiz(
    "wids keeps 10 shards open. One epoch reads 600 samples from 30 shards in a fully random "
    "order. About how many openings are there in all?",
    Option("30", "Once each would do if they all stayed open. The eleventh pushes one out."),
    Option(
        "400",
        "Any read finds its shard among the open ones with a chance of 10 in 30. The rest miss.",
        right=True,
    ),
    Option("600", "Not quite every time: a third of the shards are open at any moment."),
)
