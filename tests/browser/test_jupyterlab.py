"""The course as a learner meets it: in JupyterLab, in Chromium."""

import re
import shutil
from ipaddress import ip_address
from urllib.parse import urljoin

import psutil
import pytest
from lesson_files import LESSONS, answers, exercises, learner_cells, tags
from playwright.sync_api import expect

from loaderlab import draw
from loaderlab.course import authoring
from loaderlab.course.learner_copy import ANSWER_TITLE
from loaderlab.draw.widget import STILL_NOTE

from .driving import Lab, Widget
from .needs import cells_needed

pytestmark = [pytest.mark.deep, pytest.mark.xdist_group("browser")]
FIRST = LESSONS[0]
COPY = learner_cells(FIRST)
# How a widget shows an error. A red edge alone is not enough: one worker's lane has one too.
RED_NOTICE = "[{}]".format(re.search('style=".*?"', draw.notice(colour=draw.RED).html)[0])

# The browser parses both sides, so that two spellings of one colour or length compare equal.
LOST = """(cell, stored) => {
    const facts = root => [...root.querySelectorAll("*")].flatMap(e => [
        `<${e.localName}>`,
        ...[...e.style].map(name => `${name}: ${e.style.getPropertyValue(name)}`),
        ...["src", "alt", "title"].filter(a => e.hasAttribute(a)).map(a => e.getAttribute(a)),
    ]);
    const shown = new Map();
    for (const output of cell.querySelectorAll(".jp-RenderedHTML"))
        for (const fact of facts(output)) shown.set(fact, (shown.get(fact) ?? 0) + 1);
    const wanted = facts(new DOMParser().parseFromString(stored, "text/html").body);
    const lost = wanted.filter(f => !(shown.set(f, (shown.get(f) ?? 0) - 1).get(f) >= 0));
    return [...new Set(lost)];
}"""
TEXT = "html => new DOMParser().parseFromString(html, 'text/html').body.textContent"


def code_cells(cells):
    return {position: cell for position, cell in enumerate(cells) if cell.cell_type == "code"}


def position_of(tag):
    return next(at for at, cell in enumerate(COPY) if tag in tags(cell))


def stored(cell, kind="text/html"):
    return [output.data[kind] for output in cell.outputs if kind in output.get("data", {})]


def test_start_opens_the_first_lesson_on_loopback_behind_a_token(browser, launch, lab):
    assert lab.first_lesson == FIRST.name
    server, *_ = launch
    sockets = [s for p in (server, *server.children()) for s in p.net_connections()]
    hosts = [socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN]
    assert hosts and all(ip_address(host).is_loopback for host in hosts)
    contents = urljoin(lab.page.url, "/api/contents")
    with browser.new_context() as stranger:
        assert stranger.new_page().goto(contents).status == 403


def test_the_printed_address_opens_the_first_lesson_too(browser, launch):
    address = re.search(r"http://127\.0\.0\.1\S+token=\w+", launch[2].read_text(encoding="utf-8"))
    with browser.new_context() as context:
        assert Lab(context.new_page(), address[0]).first_lesson == FIRST.name


# One test for both, because opening a lesson is the slowest step.
@pytest.mark.parametrize("shipped", LESSONS, ids=lambda path: path.stem)
def test_pictures_show_untrusted_and_every_control_redraws(open_lesson, shipped):
    cells = code_cells(authoring.read(shipped).cells)
    lesson = open_lesson(f"stored/{shipped.name}")
    find_every_picture(lesson, cells)

    widgets = [at for at, cell in cells.items() if STILL_NOTE in "".join(stored(cell))]
    assert widgets, "every lesson has a widget"
    sources = {at: cell.source for at, cell in cells.items() if "claim" not in tags(cell)}
    for position in cells_needed(sources, widgets):
        output = lesson.run(position)
        if position in widgets:
            move_every_control(lesson, position, cells[position], output)


def find_every_picture(lesson, cells):
    pictures = {position: stored(cell) for position, cell in cells.items() if stored(cell)}
    assert pictures and lesson.trusted_cells() == 0

    shown = lesson.notebook.locator(".jp-OutputArea .jp-RenderedHTML:not(:empty)")
    expect(shown).to_have_count(sum(map(len, pictures.values())))
    lost = {at: lesson.cell(at).evaluate(LOST, "".join(html)) for at, html in pictures.items()}
    assert not any(lost.values()), {at: facts for at, facts in lost.items() if facts}

    plots = sum(len(stored(cell, "image/png")) for cell in cells.values())
    expect(lesson.notebook.locator(".jp-RenderedImage img")).to_have_count(plots)
    decode = "images => Promise.all(images.map(image => image.decode()))"  # raises on a broken one
    lesson.notebook.locator(".jp-OutputArea img").evaluate_all(decode)


def move_every_control(lesson, position, cell, output):
    [still] = [html for html in stored(cell) if STILL_NOTE in html]
    first_frame, _, listed = lesson.page.evaluate(TEXT, still).partition(f"{STILL_NOTE}: ")
    widget = Widget(output)
    if "nbval-ignore-output" not in tags(cell):
        assert widget.picture.text_content() == first_frame
    moved = []
    for number in range(widget.controls.count()):
        if number:  # start afresh: one control can switch another off
            widget = Widget(lesson.run(position))
        moved.append(widget.move(number))
        expect(widget.picture).to_be_visible()
        alarms = widget.picture.locator(RED_NOTICE)
        assert alarms.all_inner_texts() == [], f"after moving {moved[-1]!r}"
    assert ", ".join(moved) + "." == listed


def test_run_all_brings_a_widget_to_life_and_a_restart_leaves_its_still(open_lesson, lab, folder):
    shutil.copy(folder / FIRST.name, folder / "saved.ipynb")
    lesson = open_lesson("saved.ipynb")
    expect(lesson.notebook).not_to_contain_text("This machine is ready")
    lesson.run_all(code_cells(COPY))
    expect(lesson.notebook.get_by_role("slider").first).to_be_attached()
    expect(lesson.notebook).to_contain_text("This machine is ready")

    lesson.command("docmanager:save")
    expect(lesson.notebook.get_by_role("slider").first).to_be_attached()
    expect(lesson.notebook).not_to_contain_text(STILL_NOTE)
    lab.close_lessons()

    lesson = open_lesson("saved.ipynb")
    assert lesson.trusted_cells()  # an untrusted notebook never tries to show a widget
    expect(lesson.notebook).to_contain_text(STILL_NOTE)
    expect(lesson.notebook).not_to_contain_text("model not found")


def test_a_quiz_explains_only_the_option_that_is_clicked(open_lesson):
    position = next(at for at, cell in code_cells(COPY).items() if cell.source.startswith("quiz("))
    quiz = open_lesson(FIRST.name, kernel=False).go_to(position)
    options = quiz.locator("summary")
    verdicts = quiz.get_by_text(re.compile("^(✓ Yes|✗ No).$")).locator("visible=true")
    expect(options.first).to_be_visible()
    for number, option in enumerate(options.all()):
        expect(verdicts).to_have_count(number)
        option.click()
    expect(verdicts).to_have_count(options.count())
    assert verdicts.all_inner_texts().count("✓ Yes.") == 1


def test_an_answer_stays_folded_until_it_is_asked_for(open_lesson):
    cell = open_lesson(FIRST.name, kernel=False).go_to(position_of("answer"))
    expect(cell.locator("details p").first).to_be_hidden()
    cell.locator("summary", has_text=ANSWER_TITLE).click()
    expect(cell.locator("details p").first).to_be_visible()


def test_a_solution_stays_folded_even_when_a_hints_source_is_opened(open_lesson):
    solution = exercises(authoring.read(FIRST))[0].solution
    lesson = open_lesson(FIRST.name, kernel=False)
    hint = lesson.go_to(position_of("hints"))
    hint.locator("summary", has_text="Hint 1").dblclick()
    expect(hint.locator(".cm-content")).to_be_visible()
    assert "def " not in hint.locator(".cm-content").inner_text()

    fold = lesson.go_to(position_of("solution"))
    code = fold.locator("details pre")
    expect(code).to_have_text(solution)
    expect(code).to_be_hidden()
    fold.locator("summary", has_text="Solution").click()
    expect(code).to_be_visible()


def test_the_glossary_opens_from_a_lesson(open_lesson, lab):
    position = next(at for at, cell in enumerate(COPY) if "](glossary.md" in cell.source)
    open_lesson(FIRST.name, kernel=False).go_to(position).locator("a[href*=glossary]").first.click()
    expect(lab.page.locator(".jp-MarkdownViewer:visible")).to_contain_text("copy-on-write")


def test_a_link_to_the_glossary_leads_to_its_section(open_lesson, lab, folder):
    link = "glossary.md#workers-and-randomness"
    cells = authoring.read(folder / "11_capstone.ipynb").cells
    position = next(at for at, cell in enumerate(cells) if link in cell.source)
    cell = open_lesson("11_capstone.ipynb", kernel=False).go_to(position)
    cell.locator("a[href*=glossary]").first.click()
    heading = lab.page.locator(".jp-MarkdownViewer:visible h2", has_text="Workers and randomness")
    expect(heading).to_be_in_viewport()


def test_an_exercise_is_solved_and_its_verdict_outlives_the_outputs(open_lesson):
    exercise = exercises(authoring.read(FIRST))[0]
    stub, check, progress = position_of("exercise"), position_of("check"), max(code_cells(COPY))
    wrong, feedback = answers(FIRST)[0][exercise.name][0]
    lesson = open_lesson(FIRST.name)
    sources = {position: cell.source for position, cell in code_cells(COPY).items()}
    for position in cells_needed(sources, [stub, check]):
        verdict = lesson.run(position)
    expect(verdict).to_contain_text("Not tried.")

    lesson.type_and_run(stub, wrong)
    shown = re.escape(feedback.replace("`", ""))  # the marks of code
    expect(lesson.run(check)).to_contain_text(re.compile(f"Not yet.*{shown}"))

    lesson.type_and_run(stub, exercise.solution)
    expect(lesson.run(check)).to_contain_text("Passed.")

    lesson.command("notebook:clear-all-cell-outputs")
    expect(lesson.run(progress)).to_contain_text("1 of 1 exercise passed")
