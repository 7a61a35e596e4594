"""Run All on each untouched lesson: kernel start included, and with an empty data cache."""

import os
import tempfile
import time

from timing import report

from loaderlab.course import authoring
from loaderlab.course.shipped import shipped_lessons

if __name__ == "__main__":
    print("Lessons: seconds for Run All")
    results = []
    for lesson in shipped_lessons():
        with tempfile.TemporaryDirectory() as cache:
            os.environ["LOADERLAB_CACHE"] = cache
            began = time.perf_counter()
            authoring.execute(authoring.read(lesson))
            results.append(report(lesson.stem, time.perf_counter() - began, at_most=30))
    raise SystemExit(not all(results))
