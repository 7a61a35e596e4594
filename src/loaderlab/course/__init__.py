"""The machinery of the course: checks, quizzes, errors shown on purpose, copies and progress."""

from loaderlab.course.checking import check
from loaderlab.course.errors import raises
from loaderlab.course.packages import require
from loaderlab.course.predicting import quiz
from loaderlab.course.progress_picture import my_progress

__all__ = ["check", "my_progress", "quiz", "raises", "require"]
