"""Predictions for lesson 04, Workers and seeds."""

from loaderlab.course.predicting import Option, Quiz

five_indices_three_workers = Quiz(
    "The sampler gives `3, 1, 4, 2, 0`. There are three workers, and `batch_size=4`. Who loads "
    "what?",
    Option(
        "Worker 0 loads 3 and 2, worker 1 loads 1 and 0, and worker 2 loads 4",
        "Many diagrams suggest this. But two workers never share a batch.",
    ),
    Option(
        "Worker 0 loads 3, 1, 4 and 2, worker 1 loads 0, and worker 2 does nothing",
        "A worker always builds a whole batch, and there are only two batches.",
        right=True,
    ),
    Option(
        "Whichever worker is free takes the next index",
        "The workers share no queue. Each has its own, and the loader fills them in turn.",
    ),
)

indices_drawn_by_iter = Quiz(
    "Two workers, `batch_size=4`. You call `iter(loader)` and ask for no batch. How many indices "
    "has the sampler given so far?",
    Option("None", "That is true without workers. Workers start before you ask."),
    Option("8", "With one batch each, a worker would be idle until you take its batch."),
    Option(
        "16",
        "Each of the two workers is asked for `prefetch_factor=2` batches of four indices.",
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
        "That was true until 2021. Now the loader reseeds NumPy's global generator too.",
    ),
    Option(
        "All four, since the workers are copies",
        "They start as copies, but each worker first reseeds the global generators.",
    ),
)

same_seed_everywhere = Quiz(
    "Every worker calls `torch.manual_seed(0)`. Two workers build two batches of three random "
    "numbers. What repeats?",
    Option(
        "The three numbers within each batch",
        "One worker makes the whole batch, and its generator advances with each draw.",
    ),
    Option(
        "Nothing, since the indices differ",
        "A generator does not know the index. It only knows how many draws it has made.",
    ),
    Option(
        "The second batch repeats the first",
        "Each batch looks random, so you cannot see the fault in a single batch.",
        right=True,
    ),
)
