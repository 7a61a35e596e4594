"""Predictions for lesson 04, Workers and seeds."""

from loaderlab.course.predicting import Option, Quiz

five_indices_three_workers = Quiz(
    "The sampler gives `3, 1, 4, 2, 0`. There are three workers, and `batch_size=4`. Who loads "
    "what?",
    Option(
        "Worker 0 loads 3 and 2, worker 1 loads 1 and 0, and worker 2 loads 4",
        "Many diagrams suggest this. But workers never team up on a batch.",
    ),
    Option(
        "Worker 0 loads 3, 1, 4 and 2, worker 1 loads 0, and worker 2 does nothing",
        "The unit of work is a whole batch, and there are only two.",
        right=True,
    ),
    Option(
        "Whichever worker is free takes the next index",
        "There is no common queue to take from. Each worker has its own, filled in turn.",
    ),
)

indices_drawn_by_iter = Quiz(
    "Two workers, `batch_size=4`. You call `iter(loader)` and ask for no batch. How many indices "
    "has the sampler handed out?",
    Option("None", "True without workers. With them, the point is to start before you ask."),
    Option("8", "One batch each would leave a worker idle whenever its batch is not yet taken."),
    Option(
        "16",
        "Two workers, each with `prefetch_factor=2` batches on order, of four indices each.",
        right=True,
    ),
    Option("All of them", "Then the workers would fill your memory with a whole epoch of batches."),
)

which_generators_repeat = Quiz(
    "Each sample draws from `torch`, `random`, `np.random` and the stored `self.rng`. Which of "
    "them give the same number in both workers?",
    Option(
        "Only `self.rng`",
        "The loader reseeds the three global generators. It cannot know about your object.",
        right=True,
    ),
    Option(
        "`np.random` and `self.rng`",
        "That was so until 2021, and is still widely repeated. NumPy's global one is reseeded now.",
    ),
    Option(
        "All four, since the workers are copies",
        "They would, if a worker's first act were not to reseed the global ones.",
    ),
)

same_seed_everywhere = Quiz(
    "Every worker calls `torch.manual_seed(0)`. Two workers build two batches of three random "
    "numbers. What repeats?",
    Option(
        "The three numbers within each batch",
        "One worker makes the whole batch, and its generator moves on with each draw.",
    ),
    Option(
        "Nothing, since the indices differ",
        "A generator does not know the index. It only knows how many draws it has made.",
    ),
    Option(
        "The second batch repeats the first",
        "Each batch looks varied, so a glance at one batch will never reveal it.",
        right=True,
    ),
)
