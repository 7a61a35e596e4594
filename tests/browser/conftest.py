"""One JupyterLab, launched as a learner launches it, and one Chromium to look at it."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from lesson_files import LESSONS
from playwright.sync_api import expect, sync_playwright

from .driving import PATIENCE, Lab

START = (sys.executable, "-m", "loaderlab", "start")
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
CONFIG = {
    "ServerApp": {"port": 0, "jpserver_extensions": {"jupyter_lsp": False}},
    "LabApp": {
        "expose_app_in_browser": True,
        "extension_manager": "readonly",
        "news_url": None,
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    },
}
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},  # every test meets the lesson as shipped
}
# Stands in for the learner's desktop browser, and writes down what it is asked to open.
NOTE_ADDRESS = "import sys; print(sys.argv[2], file=open(sys.argv[1], 'w'), flush=True)"


# Not session scope: Playwright keeps an event loop running, and nbclient needs its own.
@pytest.fixture(scope="module")
def browser():
    named = os.environ.get("LOADERLAB_BROWSER")
    path = next(filter(None, map(shutil.which, [named] if named else BROWSERS)), None)
    if path is None and named:
        pytest.fail(f"LOADERLAB_BROWSER is {named!r}, which is not a program.", pytrace=False)
    if path is None:
        reason = "No Chromium on PATH. Install it, or set LOADERLAB_BROWSER to its path."
        if os.environ.get("LOADERLAB_REQUIRE_BROWSER") == "1":
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET.split())


@pytest.fixture(scope="module")
def folder(browser, tmp_path_factory):
    """The learner's copy of the lessons, with the repository's notebooks in ``stored``."""
    folder = tmp_path_factory.mktemp("learner") / "my léssons"
    subprocess.run([*START, folder, "--no-launch"], check=True)
    shutil.copytree(LESSONS[0].parent, folder / "stored")
    return folder


@pytest.fixture(scope="module")
def launch(folder, tmp_path_factory):
    """Run ``loaderlab start``. Gives its process, the address that it opens, and its log."""
    home = tmp_path_factory.mktemp("jupyter")
    noted = home / "address"
    opener = shlex.join([sys.executable, "-c", NOTE_ADDRESS, str(noted), "%s"])
    environment = _isolated(home, CONFIG | {"ServerApp": CONFIG["ServerApp"] | {"browser": opener}})
    with (home / "log").open("wb") as log:
        server = psutil.Popen(
            [*START, folder], env=environment, stdin=subprocess.DEVNULL, stderr=log
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while not (noted.exists() and noted.read_text(encoding="utf-8").endswith("\n")):
            assert server.poll() is None, "JupyterLab exited"
            assert time.monotonic() < deadline, "JupyterLab never opened a browser"
            time.sleep(0.05)
        yield server, noted.read_text(encoding="utf-8").strip(), home / "log"
    finally:
        _stop(server)


@pytest.fixture(scope="module")
def lab(browser, launch):
    page = browser.new_page(viewport={"width": 1280, "height": 1000})
    page.set_default_timeout(PATIENCE * 1000)
    return Lab(page, address=launch[1])


@pytest.fixture
def open_lesson(lab):
    yield lab.open
    lab.close_lessons()


def _isolated(home: Path, config):
    """An environment in which Jupyter neither reads nor writes the developer's own folders."""
    files = {home / "config/jupyter_server_config.json": config}
    for plugin, values in SETTINGS.items():
        files[home / f"settings/@jupyterlab/{plugin}.jupyterlab-settings"] = values
    for file, content in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(content), encoding="utf-8")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("JUPYTER")}
    return inherited | {  # IPYTHONDIR and the cache are already this test run's own
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_DATA_DIR": str(home / "data"),
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
    }


def _stop(server):
    if server.poll() is not None:
        return
    family = [server, *server.children(recursive=True)]
    server.terminate()
    with suppress(psutil.TimeoutExpired):
        server.wait(PATIENCE)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
