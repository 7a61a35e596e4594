"""Predictions for lesson 06, Views and strides."""

from loaderlab.course.predicting import Option, Quiz

transpose_moves = Quiz(
    "`m` holds 12 floats, 48 bytes. How many of those bytes does `m.t()` move or copy?",
    Option(
        "All 48: every row becomes a column",
        "That is how a transpose is done on paper. PyTorch only changes how the numbers are found.",
    ),
    Option(
        "40: all but the first and last element",
        "Those would have to move if a tensor were always stored row by row. It need not be.",
    ),
    Option(
        "None",
        "The result reads the same storage, with its two sizes and its two strides swapped.",
        right=True,
    ),
)

transposed_walk = Quiz(
    "Read the transpose `a` row by row. How does the address change from each element to the next?",
    Option(
        "4 bytes forward, every time",
        "That is true of `m`. But a row of `a` is a column of `m`.",
    ),
    Option(
        "16 bytes forward, with a jump back at the end of each row",
        "Within a row it moves four floats. The next row begins 4 bytes after this one began.",
        right=True,
    ),
    Option(
        "16 bytes forward, every time",
        "True within a row. But eleven such steps would need 180 bytes, and the storage has 48.",
    ),
)

view_of_transpose = Quiz(
    "`a` has shape `(4, 3)` and is not contiguous. Which of `a.view(2, 2, 3)` and "
    "`a.view(3, 2, 2)` work?",
    Option(
        "Only `a.view(2, 2, 3)`",
        "It splits the 4 rows into 2 groups of 2, and leaves each row whole.",
        right=True,
    ),
    Option(
        "Only `a.view(3, 2, 2)`",
        "That needs groups of 4 elements, so a group would cross from one row into the next.",
    ),
    Option(
        "Neither, because `view` needs a contiguous tensor",
        "Many people say so, but `view` only needs strides that can describe the new shape.",
    ),
    Option(
        "Both, because each has 12 elements",
        "That is enough for `reshape`, which may copy. `view` also has to find strides.",
    ),
)

saved_slice = Quiz(
    "`clip` is the first 16 floats of a recording of 250,000. How large is the file that "
    "`torch.save(clip, ...)` writes?",
    Option(
        "About 2 kB: 64 bytes of values and a small header",
        "That would be right for `clip.clone()`. But torch saves the storage and the metadata.",
    ),
    Option(
        "About 1 MB: the whole recording",
        "`torch.save` writes whole storages, so that views still share them after loading.",
        right=True,
    ),
    Option(
        "There is no file: a view cannot be saved",
        "A view is an ordinary tensor. It saves and loads without any warning.",
    ),
)
