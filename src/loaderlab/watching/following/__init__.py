"""What runs inside the watched program. An error here must never reach that program."""
