"""Predictions for lesson 12, Several ranks."""

from loaderlab.course.predicting import Option, Quiz

gradient_on_two_ranks = Quiz(
    "In step 0, rank 0's batch gives a gradient of -1, and rank 1's gives -9. Which gradient does "
    "rank 0's optimizer use?",
    Option("-1, its own", "Then the two ranks would have different weights after one step."),
    Option("-5, the mean", "Every rank gets the mean, so all make the same update.", right=True),
    Option("-10, the sum", "The ranks do add their gradients, but they divide by their number."),
)

sampler_and_library_both_shard = Quiz(
    "Each of two ranks has a `DistributedSampler`. A library then gives each rank every second "
    "batch of its own loader. What does one epoch serve?",
    Option(
        "Every sample once",
        "Each rank skips batches that it expects the other to take. The other never had them.",
    ),
    Option("Every sample twice", "Sharding only takes samples away. It never adds any."),
    Option("Half of the samples", "Each rank keeps a half of its half.", right=True),
)

split_seeded_by_rank = Quiz(
    "Two ranks each call `torch.manual_seed(seed + rank)`, and then `random_split` to keep 20 of "
    "100 samples for validation. How many of rank 0's 20 does the model train on in one epoch?",
    Option("None", "Rank 0 trains on none of them. But there is one model, and rank 1 trains it."),
    Option(
        "Some, 8 on average",
        "Rank 1 makes another split, and trains on 40 of the 100 samples in an epoch.",
        right=True,
    ),
    Option("All 20", "Rank 1 reads only its share of its own training set in one epoch."),
)

gradient_under_join = Quiz(
    "Under `join`, rank 1 has no more batches. Rank 0's next batch gives a gradient of -8. Which "
    "gradient does rank 0's optimizer use?",
    Option("-8", "That needs `join(divide_by_initial_world_size=False)`. It is not the default."),
    Option("-4", "Rank 1 sends zeros, and the sum is still divided by two.", right=True),
    Option("None: the step is skipped", "`join` is there so that no batch has to be skipped."),
)
