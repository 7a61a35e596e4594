"""What a learner does in JupyterLab: open a lesson, run a cell, type, and move a control."""

from playwright.sync_api import TimeoutError, expect

PATIENCE = 120  # seconds for any one condition; only a failing test waits this long

# A text field has no next value to move to, so each needs something sensible to type.
TYPED = {"shape": "4, 5", "steps": "[::2]"}

_OPEN = """async ([path, kernel]) => {
    const kernelPreference = {shouldStart: kernel, canStart: kernel};
    const panel = await jupyterapp.commands.execute("docmanager:open", {path, kernelPreference});
    await panel.context.ready;
    await panel.revealed;
}"""
_CLOSE = """async () => {
    for (const panel of [...jupyterapp.shell.widgets("main")].filter(w => w.sessionContext)) {
        await panel.sessionContext.shutdown();
        panel.dispose();
    }
}"""
_PANEL = "jupyterapp.shell.currentWidget"
_KERNEL = f"{_PANEL}?.sessionContext?.session?.kernel"
_KERNEL_READY = f"{_KERNEL}?.connectionStatus == 'connected' && {_KERNEL}.status == 'idle'"
_GO_TO = f"""async position => {{
    const notebook = {_PANEL}.content;
    notebook.activeCellIndex = position;
    notebook.deselectAll();
    await notebook.scrollToItem(position);
}}"""


def _until(page, condition):
    # By default Playwright asks on every frame, which keeps Chromium drawing and takes a core.
    page.wait_for_function(condition, polling=50)


class Lab:
    """A browser tab that has followed the address which ``loaderlab start`` opens."""

    def __init__(self, page, address):
        self.page = page
        page.goto(address)
        _until(page, f"window.jupyterapp && {_KERNEL_READY}")
        self.first_lesson = page.evaluate(f"{_PANEL}.context.path")
        self.close_lessons()

    def open(self, path, kernel=True):
        """``path`` starts at the learner's folder."""
        self.page.evaluate(_OPEN, [str(path), kernel])
        if kernel:
            _until(self.page, _KERNEL_READY)
        return Lesson(self.page)

    def close_lessons(self):
        self.page.evaluate(_CLOSE)


class Lesson:
    """The open notebook. Cells are named by their position, Markdown cells included."""

    def __init__(self, page):
        self.page = page
        self.notebook = page.locator(".jp-NotebookPanel:visible .jp-Notebook")
        self.errors = self.notebook.locator(
            "[data-mime-type$='jupyter.stderr'], [data-mime-type$='jupyter.error']"
        )
        self._runs = 0

    def cell(self, position):
        return self.notebook.locator(f".jp-Cell[data-windowed-list-index='{position}']")

    def go_to(self, position):
        self.page.evaluate(_GO_TO, position)
        return self.cell(position)

    def trusted_cells(self):
        cells = f"[...{_PANEL}.model.cells]"
        return self.page.evaluate(f"{cells}.filter(c => c.outputs?.length && c.trusted).length")

    def run(self, position):
        """Run one cell, wait for its end, and give its output area."""
        cell = self.go_to(position)
        # Not Shift+Enter: a widget's control keeps the focus, and would swallow the keys.
        self.page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
        self._finished(position)
        return cell.locator(".jp-OutputArea")

    def run_all(self, positions):
        """Choose Run All in the menu. ``positions`` are those of the code cells."""
        self.page.get_by_role("menuitem", name="Run", exact=True).click()
        self.page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
        for position in positions:
            self._finished(position)

    def command(self, name):
        """Do what a menu item does, such as "docmanager:save"."""
        self.page.evaluate("async name => void await jupyterapp.commands.execute(name)", name)

    def type_and_run(self, position, code):
        """Replace the cell's code, key by key, and press Shift+Enter."""
        editor = self.go_to(position).locator(".cm-content")
        editor.click()
        self.page.keyboard.press("ControlOrMeta+a")
        for number, line in enumerate(code.splitlines()):
            if number:  # select the editor's own indentation, so that ours replaces it
                self.page.keyboard.press("Enter")
                self.page.keyboard.press("Shift+Home")
            self.page.keyboard.type(line)
        self.page.keyboard.press("Shift+Enter")
        self._finished(position)

    def _finished(self, position):
        self._runs += 1
        # The stored prompt can hold the very number that is due, so ask the cell's state too.
        model = f"{_PANEL}.model.cells.get({position})"
        state = f"[{model}.trusted, {model}.executionState, {model}.executionCount].join()"
        try:
            _until(self.page, f"{state} == 'true,idle,{self._runs}'")
        except TimeoutError:
            found = self.page.evaluate(f"`${{{state}}}; kernel ${{{_KERNEL}.status}}`")
            raise AssertionError(f"cell {position}, run {self._runs}, is stuck: {found}") from None
        assert self.errors.all_inner_texts() == []


class Widget:
    """A live ``draw.explore``: a row of controls above a picture."""

    def __init__(self, output):
        self.picture = output.locator(".widget-vbox > .widget-html > .widget-html-content")
        self.controls = output.locator(".widget-vbox > .widget-hbox > .jupyter-widgets")
        expect(self.picture).not_to_be_empty()

    def move(self, number):
        """Move a control, and wait for the picture to change."""
        control = self.controls.nth(number)
        label = control.locator("label:visible").first.inner_text().strip()
        before = self.picture.inner_html()
        kinds = control.get_attribute("class").split()
        if "widget-slider" in kinds:
            handle = control.get_by_role("slider")
            # Downwards if it can: more of a thing, such as prefetching, may rightly change nothing.
            lowest = handle.get_attribute("aria-valuenow") == handle.get_attribute("aria-valuemin")
            handle.press("End" if lowest else "Home")
        elif "widget-checkbox" in kinds:
            control.get_by_role("checkbox").click()
        elif "widget-dropdown" in kinds:
            menu = control.locator("select")
            now, last = menu.evaluate("menu => [menu.selectedIndex, menu.length - 1]")
            menu.select_option(index=last if last - now >= now else 0)
        else:
            assert "widget-text" in kinds, f"{label!r} is a new kind of control: {kinds}"
            assert label in TYPED, f"Add a value for the field {label!r} to TYPED."
            control.get_by_role("textbox").fill(TYPED[label])
            control.get_by_role("textbox").press("Enter")
        unchanged = f"moving {label!r} left the picture as it was"
        expect(self.picture, unchanged).not_to_have_js_property("innerHTML", before)
        return label
