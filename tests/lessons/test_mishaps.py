"""What goes wrong in a classroom, in real kernels: interrupts, reruns, kills and neighbours."""

import os
import time
from ast import literal_eval
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from textwrap import dedent

import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from lesson_files import LESSONS, tags

from loaderlab.course import authoring
from loaderlab.lessons.tar_shards.photos import photo_shard

pytestmark = pytest.mark.launches

PATIENCE = 180  # seconds for any one condition; only a failing test waits this long

DATASET = """
    %%importable
    import os
    import time


    class Numbers:
        def __len__(self):
            return 8

        def __getitem__(self, index):
            if index >= 4 and os.path.exists("hold"):
                open(f"held-{index}", "w").close()
                while True:
                    time.sleep(0.05)
            return index
"""
LOOP = """
    loader = {wrap}(DataLoader(Numbers(), 2, num_workers=2, persistent_workers={persistent}))
    served = []
    for batch in loader:
        served += batch.tolist()
    print(served)
"""
# Stops the kernel at a chosen moment of writing, for as long as the file "hold" exists.
HOLD_AT = """
    import os, sys, time

    def hold(event, arguments):
        if event == {event!r} and str(arguments[0]).endswith({ending!r}) and {condition}:
            open("held", "w").close()
            while os.path.exists("hold"):
                time.sleep(0.05)

    sys.addaudithook(hold)
"""
WRITE_DATA = """
    from loaderlab.lessons.tar_shards.photos import photo_shard
    print(photo_shard(30)[0].name)
"""


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def contents(cache):
    return {p.relative_to(cache): p.read_bytes() for p in cache.glob("*/**/*") if p.is_file()}


class Kernel:
    """A learner's kernel, driven through the calls that JupyterLab's buttons make."""

    def __init__(self, folder, cache):
        folder.mkdir()
        self.folder = folder
        environment = os.environ | {"LOADERLAB_CACHE": str(cache)}
        self.manager, self.client = start_new_kernel(PATIENCE, cwd=folder, env=environment)
        self.process = psutil.Process(self.manager.provisioner.pid)
        self.family = {self.process}

    def send(self, code):
        self.request = self.client.execute(dedent(code).strip(), stop_on_error=False)

    def outcome(self):
        """Wait for the cell's end. Gives what it printed, and its errors and warnings."""
        printed, problems = "", []
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            content, parent = message["content"], message["parent_header"].get("msg_id")
            if message["msg_type"] == "error":
                problems.append(f"{content['ename']}: {content['evalue']}".strip(": "))
            elif content.get("name") == "stdout":
                printed += content["text"]
            elif content.get("name") == "stderr":
                problems.append(content["text"])
            elif content.get("execution_state") == "idle" and parent == self.request:
                self.family.update(self.process.children(recursive=True))
                return printed, problems

    def run(self, code):
        self.send(code)
        printed, problems = self.outcome()
        assert not problems, code
        return printed

    def workers(self):
        """Unlike the kernel's children, these leave out multiprocessing's own helpers."""
        code = "print([p.pid for p in __import__('multiprocessing').active_children()])"
        return [psutil.Process(pid) for pid in literal_eval(self.run(code))]

    def hold_at(self, event, ending, condition="True"):
        (self.folder / "hold").touch()
        self.run(HOLD_AT.format(event=event, ending=ending, condition=condition))

    def wait_for_file(self, name):
        wait_until((self.folder / name).exists, f"the kernel wrote {name}")

    def close(self):
        """Shut down, and fail if any process that the kernel started outlives it."""
        self.client.stop_channels()
        try:
            self.manager.shutdown_kernel()
            wait_until(lambda: not alive(self.family), "the kernel's processes ended")
        finally:
            for process in alive(self.family):
                process.kill()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def new_kernel(tmp_path, cache):
    """Each kernel has a folder of its own, and all share one cache, empty at first."""
    with ExitStack() as stack:

        def new_kernel(name="learner"):
            kernel = Kernel(tmp_path / name, cache)
            stack.callback(kernel.close)
            return kernel

        yield new_kernel


@pytest.fixture
def kernel(new_kernel):
    kernel = new_kernel()
    kernel.run("""
        %load_ext loaderlab
        import warnings
        from torch.utils.data import DataLoader
        from loaderlab import trace
        warnings.filterwarnings("ignore", "This DataLoader will create")
    """)
    kernel.run(DATASET)
    return kernel


@pytest.fixture(scope="module")
def whole_data(tmp_path_factory):
    """The files that WRITE_DATA leaves when nothing disturbs it."""
    cache = tmp_path_factory.mktemp("undisturbed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOADERLAB_CACHE", str(cache))
        shard, loose = photo_shard(30)
    assert len(contents(cache)) == len({shard, *loose})
    return contents(cache)


@pytest.mark.parametrize("persistent", [False, True], ids=["fresh", "persistent"])
@pytest.mark.parametrize("wrap", ["", "trace"], ids=["plain", "traced"])
def test_an_interrupted_loop_leaves_no_worker_and_runs_again(kernel, wrap, persistent):
    loop = LOOP.format(wrap=wrap, persistent=persistent)
    (kernel.folder / "hold").touch()
    kernel.send(loop)
    for index in (4, 6):  # each worker is in the middle of its second batch
        kernel.wait_for_file(f"held-{index}")
    kernel.manager.interrupt_kernel()
    assert kernel.outcome() == ("", ["KeyboardInterrupt"])
    wait_until(lambda: not kernel.workers(), "the workers ended")
    if wrap:
        kernel.run("loader.timeline(), loader.summary()")

    (kernel.folder / "hold").unlink()
    assert kernel.run(loop) == f"{list(range(8))}\n"


@pytest.mark.parametrize("wrap", ["", "trace"], ids=["plain", "traced"])
def test_cells_that_run_twice_replace_their_workers(kernel, wrap):
    loop = LOOP.format(wrap=wrap, persistent=True)
    assert kernel.run(loop) == f"{list(range(8))}\n"
    first = kernel.workers()

    kernel.run(DATASET)
    assert kernel.run(loop) == f"{list(range(8))}\n"
    assert len(first) == len(kernel.workers()) == 2 and not alive(first)


@pytest.mark.parametrize(
    "moment",
    [
        ("open", "00010.jpg"),
        ("open", "00010.jpg", "arguments[1] == 'r'"),
        ("os.rename", ".draft"),
        ("open", ".json", "arguments[1] == 'w'"),
    ],
    ids=["among the images", "inside the tar", "before the rename", "before the listing"],
)
def test_data_is_whole_after_a_kill_while_it_was_written(new_kernel, cache, whole_data, moment):
    victim = new_kernel()
    victim.hold_at(*moment)
    victim.send(WRITE_DATA)
    successor = new_kernel("restarted")
    victim.wait_for_file("held")
    victim.process.kill()  # as the system does when memory runs out: no handler runs
    assert contents(cache) and contents(cache) != whole_data

    assert successor.run(WRITE_DATA) == "IMAGES.tar\n"
    assert contents(cache) == whole_data


def test_a_second_learner_waits_for_data_that_the_first_is_writing(new_kernel, cache, whole_data):
    first, second = new_kernel("first"), new_kernel("second")
    first.hold_at("open", "00010.jpg")
    first.send(WRITE_DATA)
    first.wait_for_file("held")
    second.run(HOLD_AT.format(event="open", ending=".lock", condition="True"))  # only reports
    second.send(WRITE_DATA)
    second.wait_for_file("held")

    (first.folder / "hold").unlink()
    assert first.outcome() == second.outcome() == ("IMAGES.tar\n", [])
    assert contents(cache) == whole_data


def test_a_slow_check_says_what_it_is_trying_until_its_verdict_comes(new_kernel):
    kernel = new_kernel()
    kernel.run("""
        import os, time
        from loaderlab.course import check, waiting
        waiting.QUIET_SECONDS = 0.05
        def first_loader(samples, batch_size):
            while not os.path.exists("go"):
                time.sleep(0.01)
    """)
    kernel.send('check("first_loader")')
    shown = []
    while not shown or shown[-1][0] != "execute_result":
        message = kernel.client.get_iopub_msg(timeout=PATIENCE)
        if data := message["content"].get("data"):
            shown.append((message["msg_type"], data["text/plain"]))
            if "Still checking" in shown[-1][1] and "`first_loader([0, 10" in shown[-1][1]:
                (kernel.folder / "go").touch()
    assert [kind for kind, _ in shown].count("display_data") == 1
    assert shown[-2] == ("update_display_data", "") and "Not yet" in shown[-1][1]


def test_two_learners_take_a_lesson_at_the_same_time(new_kernel):
    """Lesson 10 has the most to collide on: a server's port, temporary files and the cache."""
    [lesson] = [path for path in LESSONS if path.name.startswith("10_")]
    learners = [new_kernel("first"), new_kernel("second")]
    with ThreadPoolExecutor(2) as pool:
        for cell in authoring.read(lesson).cells:
            if cell.cell_type == "code":  # in step, so that they want the same things at once
                printed = list(pool.map(Kernel.run, learners, [cell.source] * 2))
                if "nbval-ignore-output" not in tags(cell):
                    alone = "".join(output.get("text", "") for output in cell.outputs)
                    assert printed == [alone, alone], cell.source
