"""A learner's own progress, at the end of each lesson."""

from loaderlab import draw
from loaderlab.course import verdicts
from loaderlab.course.checking import LOOKS
from loaderlab.course.progress import Learner, read_syllabus
from loaderlab.course.retired import RETIRED
from loaderlab.course.shipped import shipped_lessons
from loaderlab.course.submissions import read_learner


def my_progress(lesson: str) -> draw.Picture:
    """Your verdicts in one lesson, such as ``"04"``, and your count in each other that you tried.

    The best verdict on an exercise counts.
    """
    syllabus = read_syllabus(shipped_lessons())
    name = next((name for name in syllabus if name[:2] == str(lesson).zfill(2)), None)
    if name is None:
        raise ValueError(f'The course has no lesson {lesson!r}. Give its number, such as "04".')
    folder = verdicts.own_folder()
    learner = read_learner(folder) if folder else Learner("you")

    def passed(exercises: list[str]) -> str:
        return f"{learner.tally(exercises)[0]} of {draw.count(len(exercises), 'exercise')} passed"

    def chip(exercise: str) -> draw.Piece:
        status = learner.verdicts.get(exercise, "not tried")
        heading, colour = LOOKS[status]
        return draw.chip(heading.rstrip("."), colour, hollow=status == "not tried")

    exercises = syllabus.pop(name)
    parts = [draw.table((chip(exercise), draw.code(exercise)) for exercise in exercises)]
    if retired := [old for old in learner.retired() if RETIRED[old] == name[:2]]:
        gone = draw.muted("no longer in the lesson")
        parts.append(draw.table((chip(old), draw.code(old), gone) for old in retired))
    begun = {other: own for other, own in syllabus.items() if any(learner.tally(own)[:2])}
    if begun:
        parts.append(draw.table((f"Lesson {n[:2]}", passed(own)) for n, own in begun.items()))
    parts += [draw.muted(f"Not counted: {problem}") for problem in learner.problems]
    note = "Your best verdict counts. It is kept when you clear the outputs or restart."
    return draw.picture(f"Lesson {name[:2]}: {passed(exercises)}", *parts, note=note)
