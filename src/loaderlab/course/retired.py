"""Exercises that have left the course, and their lessons. Learners still have verdicts on them."""

RETIRED = {
    "count_batches": "00",
    "balancing_weights": "02",
    "evaluation_share": "02",
    "worker_plan": "04",
    "pages_spanned": "05",
    "element_address": "06",
    "is_row_major": "06",
    "to_instructions": "07",
    "block_size": "08",
    "EpochSamples": "09",
    "next_header": "10",
    "chunked_order": "10",
    "reader_records": "12",
    "resume_point": "13",
    "ResumableLines": "13",
    "share_of_rest": "13",
    "pages_of_samples": "14",
    "threads_per_worker": "15",
    "labels_for_loss": "15",
}
