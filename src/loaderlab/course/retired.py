"""Exercises that have left the course, and their lessons. Learners still have verdicts on them."""

RETIRED = {
    "count_batches": "00",
    "EpochSamples": "09",
    "pages_of_samples": "14",
}
