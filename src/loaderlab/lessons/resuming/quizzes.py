"""Predictions for lesson 13, Stop and resume."""

from loaderlab.course.predicting import Option, Quiz

saved_after_the_last_batch = Quiz(
    "The state is saved inside the loop, after the last batch of an epoch. A new loader loads it. "
    "What does its first pass serve?",
    Option("The next epoch", "It would, if the state had been saved after the loop had ended."),
    Option("The last batch again", "The loop has received that batch, so it counts as done."),
    Option("Nothing", "It goes on in the saved epoch, where no batch is left.", right=True),
)

second_resume = Quiz(
    "Run 1 takes three steps. Run 2 resumes and takes three more. Run 3 resumes from the state "
    "of run 2. With `CountsFromZero`, where does run 3 begin?",
    Option(
        "Where run 2 stopped",
        "For that, the state must count the samples of run 1 too.",
    ),
    Option(
        "Where run 2 began",
        "Run 2 saved only its own count, and that equals the count of run 1.",
        right=True,
    ),
    Option(
        "At the start of the epoch",
        "It does load a position. But what did run 2 count?",
    ),
)

position_saved_with_workers = Quiz(
    "Two workers, and batches of 2. The loop has received three batches. Which position does the "
    "sampler save?",
    Option("6", "That is what the loop has received. The sampler cannot see the loop."),
    Option(
        "14",
        "Each worker has been asked for two more batches: 6 + 2 × 2 × 2.",
        right=True,
    ),
    Option("0", "The workers have copies of the dataset. The sampler stays in the main process."),
)

only_the_read_position = Quiz(
    "A stream with a shuffle buffer saves only how far it has read. What does a resume do?",
    Option("It repeats some samples", "The resumed run reads only what the first had not read."),
    Option(
        "It only changes the order",
        "That needs every sample that was read to have been served. Some still wait.",
    ),
    Option(
        "It skips some samples",
        "The samples in the buffer were read, but not served. Nobody reads them again.",
        right=True,
    ),
)

parts_of_a_checkpoint = Quiz(
    "Which can we lose, and still get the weights of the unbroken run: the optimizer's momentum, "
    "the loader's place or the random state?",
    Option("The momentum", "With momentum, each update depends on the earlier gradients."),
    Option(
        "The random state, because the script sets a seed",
        "A seed takes the generator back to step 1. We need it as it was at the checkpoint.",
    ),
    Option("None of them", "Each of them decides a part of the next update.", right=True),
)
