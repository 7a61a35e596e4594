"""How long a lesson takes, from a count of what is in it. docs/teaching.md gives the method."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from loaderlab.course import catalog
from loaderlab.draw.widget import STILL_NOTE

WORDS_A_MINUTE = 150  # technical text, in a second language
MINUTES_A_CODE_LINE = 0.1
MINUTES_A_PICTURE = 0.25
MINUTES_A_PREDICTION = 0.5  # to decide, after reading the question and one explanation
MINUTES_A_WIDGET = 1.5
MINUTES_AN_EXERCISE = 2  # to plan, check and correct
MINUTES_A_SOLUTION_LINE = 0.5
OPTIONAL = "(optional)"  # ends the heading of a section that the core path leaves out
LINE = re.compile(r"^\*\*Time:\*\*.*", flags=re.M)


class Minutes(NamedTuple):
    reading: float
    exercises: float


def core_path(cells: Sequence[Any]) -> Iterator[Any]:
    """The cells outside optional sections. A heading that opens or ends one starts its cell."""
    skipping = 0  # the level of the optional section that we are in
    for cell in cells:
        if cell.cell_type == "markdown" and (heading := re.match(r"(#+) (.*)", cell.source)):
            level = len(heading[1])
            if not skipping or level <= skipping:
                skipping = level if heading[2].endswith(OPTIONAL) else 0
        if not skipping:
            yield cell


def count(cells: Sequence[Any]) -> Minutes:
    """For executed cells."""
    reading = exercises = 0.0
    for cell in cells:
        tags = cell.metadata.get("tags", ())
        if "solution" in tags:
            [code] = re.findall(r"```python\n(.*?)```", cell.source, flags=re.S)
            exercises += MINUTES_AN_EXERCISE + MINUTES_A_SOLUTION_LINE * _code_lines(code)
        elif cell.cell_type == "markdown":
            reading += _words(LINE.sub("", cell.source)) / WORDS_A_MINUTE
        elif asked := re.fullmatch(r'quiz\("(\w+)"\)', cell.source):
            quiz = catalog.find("quizzes", asked[1])
            read = [quiz.question, *(o.answer for o in quiz.options), quiz.options[0].why]
            reading += MINUTES_A_PREDICTION + _words(" ".join(read)) / WORDS_A_MINUTE
        elif not {"claim", "check", "exercise"} & set(tags):
            shown = [str(output.get("data", "")) for output in cell.outputs]
            reading += MINUTES_A_CODE_LINE * _code_lines(cell.source)
            reading += MINUTES_A_PICTURE * sum("text/html" in s or "image/png" in s for s in shown)
            reading += MINUTES_A_WIDGET * sum(STILL_NOTE in s for s in shown)
    return Minutes(reading, exercises)


def rounded(cells: Sequence[Any]) -> Minutes:
    """To the nearest five minutes, since the method is no more exact than that."""
    return Minutes(*(max(5, 5 * round(part / 5)) for part in count(cells)))


def time_line(cells: Sequence[Any]) -> str:
    """The sentence that a lesson opens with. ``make refresh`` writes it."""
    whole, core = rounded(cells), list(core_path(cells))
    line = (
        f"**Time:** about {sum(whole)} minutes: {whole.reading} to read and run, and "
        f"{whole.exercises} for the exercises."
    )
    if len(core) < len(cells):
        line += f" The core path skips the optional sections, and takes about {sum(rounded(core))}."
    return line


def _words(markdown: str) -> int:
    return len(re.findall(r"\S*\w\S*", re.sub(r"\]\(.*?\)", "]", markdown)))


def _code_lines(code: str) -> int:
    """Imports, blank lines and lone brackets are not counted."""
    code = re.sub(r"^(from \S+ import (\([^)]*\)|.*)|import .*|%.*)$", "", code, flags=re.M)
    return sum(bool(re.search(r"\w", line)) for line in code.splitlines())
