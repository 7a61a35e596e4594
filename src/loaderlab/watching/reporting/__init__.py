"""Read what the processes of a run have recorded, join it, and judge it."""
