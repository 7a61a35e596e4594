"""Predictions for lesson 14, Where the data lives."""

from loaderlab.course.predicting import Option, Quiz

cache_after_the_reader_ends = Quiz(
    "The file is cold. Another program reads all of it, and then ends. How much of the file is "
    "in RAM after that?",
    Option("None", "The program's own memory is freed. The cache belongs to the kernel."),
    Option("Only the last few pages", "The kernel drops pages only when it needs the room."),
    Option("All of it", "The kernel keeps the pages for whoever reads next.", right=True),
)

waits_for_the_disk = Quiz(
    "Now readahead is on. One run reads 256 samples in order, and another reads 256 shuffled "
    "ones. Both start cold. How often must each run wait for a page?",
    Option(
        "A few times at most, and about 250 times",
        "The kernel can guess the next page only when you read in order.",
        right=True,
    ),
    Option(
        "Once for each page: 64 times, and about 250 times",
        "That is true without readahead. With it, one of the runs gets its pages early.",
    ),
    Option("256 times each", "Neighbours share a page, so most reads in order need no new one."),
)

size_of_a_pickled_map = Quiz(
    "A dataset keeps an `np.memmap` of our 16 MiB file. A spawned worker gets the dataset through "
    "`pickle`. How large is the pickle?",
    Option(
        "About 100 bytes: the file's name and the shape",
        "That would be enough to map the file again, but NumPy does not do it.",
    ),
    Option("16 MiB", "NumPy pickles a map like any array: with all of its values.", right=True),
    Option("Pickle raises an error", "An open file does. A NumPy map gives no error or warning."),
)

bytes_for_a_shuffled_batch = Quiz(
    "The 16 MiB file now has 16 row groups. You fetch 32 shuffled samples, one at a time. How "
    "much does pyarrow read?",
    Option("32 KiB", "That is what you want. But each sample costs its whole column chunk."),
    Option("16 MiB at most", "pyarrow keeps no row group. It reads one again when you ask again."),
    Option("32 MiB", "Each of the 32 samples costs one sixteenth of the file.", right=True),
)
