import pytest
from lesson_files import LESSONS, folder_of, learner_cells, tags
from lesson_runs import run, shown
from nbformat.v4 import new_code_cell

WITHOUT = "import torch.distributed; torch.distributed.is_gloo_available = lambda: False"


@pytest.mark.deep
@pytest.mark.parametrize(
    "lesson", [one for one in LESSONS if folder_of(one) == "several_ranks"], ids=lambda p: p.stem
)
def test_each_job_says_why_it_cannot_run_and_the_lesson_goes_on(lesson):
    cells = [cell for cell in learner_cells(lesson) if cell.cell_type == "code"]
    run([new_code_cell(WITHOUT), *cells])
    jobs = [cell for cell in cells if "= torchrun(" in cell.source]
    assert jobs and all("has no gloo" in shown(job) and "needs-gloo" in tags(job) for job in jobs)
