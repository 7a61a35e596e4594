"""One folder for each lesson: its checkers, quizzes, pictures and helpers.

A lesson imports from ``common`` and never from another lesson.
"""
