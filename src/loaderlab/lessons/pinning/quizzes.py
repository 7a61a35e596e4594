"""Predictions for lesson 05, pin_memory."""

from loaderlab.course.predicting import Option, Quiz

item_in_each_step = Quiz(
    "Loading takes 8 ms, and a step 10 ms. You add `print(loss.item())` after each step. What "
    "happens to the epoch's time?",
    Option(
        "Almost nothing: it is only one number",
        "The number is small, but it does not exist until the GPU has finished the step.",
    ),
    Option(
        "It grows by more than half",
        "The loop now loads only after the step is done, so the two times add up.",
        right=True,
    ),
    Option(
        "It shrinks, because the queue stays short",
        "A long queue costs no time. An empty one does, since the GPU then has no work.",
    ),
)

ram_for_a_new_buffer = Quiz(
    "We ask the operating system for 48 pages, and write one byte. How many are in RAM?",
    Option("48", "We got 48 pages of addresses. A page gets RAM only when it is first used."),
    Option(
        "1",
        "The write needs one page, and the kernel never gives less than a page.",
        right=True,
    ),
    Option("None: one byte is too little", "The byte has to be somewhere, so it gets a page."),
)

what_pinning_reaches = Quiz(
    "A batch has tensors inside a list, a named tuple, a set and a dataclass. Which get pinned?",
    Option(
        "All four",
        "The loader does not search objects. It knows a few kinds of container, and no others.",
    ),
    Option(
        "All except the one in the dataclass",
        "A set can be looped over, but that is not enough. It must be a mapping or a sequence.",
    ),
    Option(
        "Only those in the list and the named tuple",
        "Those are sequences. The other two stay unpinned, with no warning.",
        right=True,
    ),
)

pin_then_send = Quiz(
    "`x` is an ordinary tensor in your training loop. Is `x.pin_memory().to('cuda')` faster than "
    "`x.to('cuda')`?",
    Option(
        "No, and it can be slower",
        "Pinning is a full copy, made while your loop waits: the work that you wanted to avoid.",
        right=True,
    ),
    Option(
        "Yes, because copies from pinned memory are faster",
        "The `.to` is faster. But `pin_memory()` takes time too.",
    ),
    Option(
        "Yes, because pinning only sets a flag",
        "`pin_memory()` returns a new tensor in other memory, so every byte is copied.",
    ),
)

does_it_overlap = Quiz(
    "The batches are pinned, and you send them with `non_blocking=True`. Does the GPU now copy "
    "the next batch while it computes on this one?",
    Option(
        "Yes, that is what the flag is for",
        "With the flag, your Python code does not wait. The GPU's order stays the same.",
    ),
    Option(
        "No, it still does one after the other",
        "The copy and the computation are in the same queue, and a queue runs in order.",
        right=True,
    ),
    Option(
        "No, a GPU can never do both at once",
        "It can: it has separate engines for copying. The work must come from separate queues.",
    ),
)
