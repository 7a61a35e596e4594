"""Mutate a lesson's printed solutions, and list the mutants that still pass.

It fails on a survivor that ``EQUIVALENT`` in the lesson's ``answers.py`` does not explain, on an
entry there that matches no survivor, and whenever a checker crashes.
Usage: ``python tests/support/mutate_solutions.py notebooks/NN_name.ipynb [EXERCISE...]``
"""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from attempts import at_each_exercise, attempt
from lesson_files import equivalent_mutants, exercises
from mutations import mutants

from loaderlab.course import authoring

PATIENCE = 120  # seconds for an answer that is known to end
# Answers that fit no task. Each must get feedback, and must not crash the checker.
NONSENSE = [
    *(
        f"def NAME(*arguments, **options): return {result}"
        for result in ("None", "'text'", "[]", "[None, None]", "{}", "1.5", "object()", "iter([1])")
    ),
    "import torch\ndef NAME(*arguments, **options): return torch.zeros(2, 2)",
    "import numpy\ndef NAME(*arguments, **options): return numpy.zeros((2, 2))",
    "def NAME(): pass",
    "class NAME:\n    def __init__(self, *arguments, **options): pass",
    "NAME = 3",
]


def examine(shell, exercise, explained):
    """Print the survivors, and return the problems."""
    name = exercise.name
    status, message, took = attempt(shell, name, exercise.solution, PATIENCE)
    if status != "passed":
        return [f"{name}: the solution itself got {status!r}: {message}"]
    seconds = 3 + 5 * took  # after which a mutant counts as endless
    results = {
        change: attempt(shell, name, code, PATIENCE if change in explained else seconds)[:2]
        for change, code in mutants(exercise.solution).items()
    }
    survivors = [change for change, (status, _) in results.items() if status == "passed"]
    tally = ", ".join(f"{n} {s}" for s, n in Counter(s for s, _ in results.values()).most_common())
    print(f"{name}: {len(results)} mutants: {tally}")
    for change in survivors:
        print(f"    passes: {change}    # {explained.get(change, 'NOT EXPLAINED')}")

    problems = [f"survives: {change}" for change in survivors if change not in explained]
    problems += [f"explained, but not a survivor: {c}" for c in explained if c not in survivors]
    problems += [f"{c}: {m}" for c, (status, m) in results.items() if status == "not checked"]
    for code in NONSENSE:
        status, message, _ = attempt(shell, name, code.replace("NAME", name), PATIENCE)
        if status != "wrong":
            problems.append(f"{code!r} got {status!r}: {message}")
    return [f"{name}: {problem}" for problem in problems]


def main(lesson, *only):
    lesson, problems = Path(lesson).resolve(), []
    explained = equivalent_mutants(lesson)
    if unknown := set(only) - {exercise.name for exercise in exercises(authoring.read(lesson))}:
        sys.exit(f"{lesson.name} has no exercise named {', '.join(sorted(unknown))}.")
    with tempfile.TemporaryDirectory(prefix="ll-") as folder:
        os.chdir(folder)
        tempfile.tempdir = os.environ["TMPDIR"] = folder  # a stopped answer does not clean up
        os.environ |= {"IPYTHONDIR": folder, "LOADERLAB_CACHE": folder}
        for shell, exercise in at_each_exercise(lesson):
            if not only or exercise.name in only:
                problems += examine(shell, exercise, explained.get(exercise.name, {}))
        print(*problems, f"{lesson.name}: {len(problems)} problems", sep="\n", flush=True)
    os._exit(bool(problems))  # the lesson's own clean-up would look for the folder


if __name__ == "__main__":
    main(*sys.argv[1:])
