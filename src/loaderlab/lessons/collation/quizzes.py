"""Predictions for lesson 03, collate_fn."""

from loaderlab.course.predicting import Option, Quiz

dtype_of_floats = Quiz(
    "`torch.tensor([0.5, 1.5])` is float32. What is `default_collate([0.5, 1.5])`?",
    Option("float32", "That is torch's default dtype, but collation does not use it."),
    Option(
        "float64",
        "A Python float has 64 bits, and collation keeps them all.",
        right=True,
    ),
    Option("A list of two floats", "Strings stay as they are. Numbers always become a tensor."),
)

lists_as_samples = Quiz(
    "Two samples are the lists `[1, 2, 3]` and `[4, 5, 6]`. What is the batch?",
    Option(
        "One tensor of shape `(2, 3)`",
        "It would be if the samples were tensors or arrays. A list is a container, not a leaf.",
    ),
    Option(
        "`[tensor([1, 2, 3]), tensor([4, 5, 6])]`",
        "That converts each sample alone. Collation always merges across the samples.",
    ),
    Option(
        "`[tensor([1, 4]), tensor([2, 5]), tensor([3, 6])]`",
        "A list is read as a record with three fields, just as `(image, label)` has two.",
        right=True,
    ),
)

one_buffer = Quiz(
    "Each sample is right when you print it. What is the first batch of three?",
    Option(
        "Three rows of 2s",
        "All three samples are the same tensor, and it is copied only after the third fill.",
        right=True,
    ),
    Option(
        "Rows of 0s, 1s and 2s",
        "Each sample would have to be copied when it is fetched. But stacking comes last.",
    ),
    Option("Three rows of 0s", "Nothing keeps the first values. Each new sample overwrites them."),
)

which_method_is_called = Quiz(
    "`Logged` has both methods. Six samples are loaded with `batch_size=4`. How many calls are "
    "made?",
    Option("Six, all to `__getitem__`", "That is true only for a dataset without `__getitems__`."),
    Option(
        "Two, both to `__getitems__`",
        "One for each batch, the short one included. `__getitem__` is not called at all.",
        right=True,
    ),
    Option(
        "One to `__getitems__`, and two to `__getitem__` for the last two samples",
        "A short batch is still a batch, and is fetched like any other.",
    ),
)
