"""``loaderlab watch`` on real processes."""

import json
import os
import pickle
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import torch

from loaderlab import watch
from loaderlab.cli import main
from loaderlab.watching.following import follower, pulse
from loaderlab.watching.unfollowed import Lookout

pytestmark = [
    pytest.mark.launches,
    pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and fork"),
]

TRAIN = str(Path(__file__).with_name("train.py"))
WATCH = [sys.executable, "-m", "loaderlab", "watch"]
# They meet through files. A TCP store would listen on every interface.
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-endpoint=rendezvous"]
TORCHRUN += ["--local-addr=127.0.0.1"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    monkeypatch.setenv("TORCH_DISABLE_SHARE_RDZV_TCP_STORE", "1")
    yield
    assert not list(tmp_path.glob("loaderlab*"))


@contextmanager
def started(*command):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)

    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, encoding="utf-8", start_new_session=True, preexec_fn=as_in_a_terminal, **pipes
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(*command, typed=""):
    with started(*command) as process:
        out, err = process.communicate(typed, timeout=240)
    return process.returncode, out, " ".join(err.split())


def saved():
    """The loaders, and each code with its gravest level."""
    data = json.loads(Path("report.json").read_bytes())
    return data["loaders"], {f["code"]: f["level"] for f in data["report"]["findings"][::-1]}


def wait_for(condition):
    until = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < until
        time.sleep(0.05)


def test_a_broken_script_runs_as_without_it_and_gets_its_report(capfd):
    twists = "own-rng", "leak", "no-set-epoch"
    files = "--json", "report.json", "--html", "page.html", "--trace", "trace.json"
    status, out, err = here(capfd, *files, "--strict", TRAIN, *twists)
    assert (status, out) == (1, run(sys.executable, TRAIN, *twists)[1])
    (training, validation), findings = saved()
    codes = "splits-overlap", "rng-shared-by-workers", "order-repeats-each-epoch"
    assert findings == dict.fromkeys(codes, "fault") and all(code in err for code in codes)
    assert json.loads(Path("report.json").read_bytes())["format"] == 1
    assert (training["rank"], training["dataset"]) == (0, "Subset(Points)")
    assert (training["batches"], training["workers"], validation["batches"]) == (16, 2, 10)
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.index("<h1>") < page.index("It ended well") < page.index("FAULT")
    assert page.index("FAULT") < page.index("Who did what") < page.index("validation step")
    assert "Who did what, when" in page and not re.search("https?:|<script|<link", page)
    events = json.loads(Path("trace.json").read_bytes())["traceEvents"]
    assert sum(event["name"] == "fetch" for event in events) == 26


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_workers_under_the_other_start_methods(method, capfd):
    assert here(capfd, "--json", "report.json", TRAIN, method, "own-rng")[0] == 0
    (training, _), findings = saved()
    assert training["workers"] == 2 and findings == {"rng-shared-by-workers": "fault"}


def test_healthy_ranks_under_torchrun(capfd):
    files = "--json", "report.json", "--trace", "trace.json"
    status, _, err = here(
        capfd, *files, "--strict", "--verbose", "--", *TORCHRUN, TRAIN, "no-workers"
    )
    loaders, findings = saved()
    assert (status, findings) == (0, {"ranks-overlap": "note"}), err  # both validate everything
    assert [entry["rank"] for entry in loaders] == [0, 1] * 2
    assert err.count("Diagnosis:") == 1 and "The ranks" in err
    events = json.loads(Path("trace.json").read_bytes())["traceEvents"]
    names = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    assert [name[:6] for name in names] == ["rank 0", "rank 1"] * 2


def test_a_killed_rank_under_torchrun(capfd):
    twists = "killed", "unsharded", "no-workers"
    status, _, err = here(capfd, "--json", "report.json", "--", *TORCHRUN, TRAIN, *twists)
    assert status == 1 and saved()[1]["ranks-overlap"] == "fault"
    assert "Rank 1 was in the step after batch 1 of epoch 1" in err
    assert "the last moments of rank" in err


def test_the_hang_of_uneven_ranks_ended_by_a_scheduler(tmp_path):
    def both_stand_still():
        pulses = filter(None, map(pulse.read, tmp_path.glob("loaderlab*/*.pulse")))
        ledgers = [pickle.loads(path.read_bytes()) for path in tmp_path.glob("loaderlab*/*.ledger")]
        steps = sorted(ledger.epochs[0].steps for ledger in ledgers)
        return (
            steps == [2, 3] and sum(bool(still and still.seconds > 2) for _, still in pulses) == 2
        )

    with started(*WATCH, "--json", "report.json", "--", *TORCHRUN, TRAIN, "uneven") as process:
        wait_for(both_stand_still)
        process.terminate()
        _, err = process.communicate(timeout=120)
    assert saved()[1] == {"ranks-uneven": "fault"}
    assert re.search(r"Rank 0 was in the step after batch 2 of epoch 0.*backward\(\)`", err)
    assert re.search(r"Rank 1 had finished epoch 0, after 2 batches.*barrier\(\)`", err)


def test_ctrl_c_in_a_hang_says_where_each_process_stood(tmp_path):
    def stands_still():
        found = filter(None, map(pulse.read, tmp_path.glob("loaderlab*/*.pulse")))
        long = [doing.state for doing, still in found if still and still.seconds > 1]
        return sorted(long) == ["fetching", "idle", "waiting"]

    with started(*WATCH, TRAIN, "hang") as process:
        wait_for(stands_still)
        os.killpg(process.pid, signal.SIGINT)
        _, err = process.communicate(timeout=120)
    assert process.returncode and "KeyboardInterrupt" in err
    assert re.search(r"\nloaderlab watch\nRun +It (may have hung|was stopped)", err)
    assert re.search(r"The loop was waiting for batch \d of epoch 0", err)
    assert re.search(r"worker \d was fetching .* at index 40, at train.py:\d+: `time.sleep", err)
    assert re.search(r"worker \d had no batch to build", err)


COUNTER = """
import signal, sys
wanted = {signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(input(), flush=True)
number = None
while number != signal.SIGTERM:
    print(int(number := signal.sigwait(wanted)), flush=True)
sys.exit(7)
"""


def ping(process):
    """Once this has come through, the watch is ready, and has dealt with every earlier signal."""
    os.kill(process.pid, signal.SIGUSR2)
    assert int(process.stdout.readline()) == signal.SIGUSR2


def test_each_signal_arrives_once_and_input_and_status_pass_through():
    sent = [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.killpg, signal.SIGUSR1)]
    with started(*WATCH, "--strict", "--", sys.executable, "-c", COUNTER) as process:
        print("typed", file=process.stdin, flush=True)
        assert process.stdout.readline() == "typed\n"
        for send, number in [*sent, (os.kill, signal.SIGTERM)]:
            ping(process)
            send(process.pid, number)
            assert int(process.stdout.readline()) == number
        out, err = process.communicate(timeout=120)
    assert (process.returncode, out) == (7, "") and "iterated no torch `DataLoader`" in err


def test_killing_the_watch_kills_the_command(tmp_path):
    with started(*WATCH, "--", sys.executable, "-c", COUNTER) as process:
        print("typed", file=process.stdin, flush=True)
        process.stdout.readline()
        ping(process)
        process.kill()
        assert process.communicate(timeout=60)[0] == ""  # the pipe closes when both have gone
        wait_for(lambda: not list(tmp_path.glob("loaderlab*")))


SERVES_NAN = """
import os, sys, torch
for i, _ in enumerate(torch.utils.data.DataLoader([0.5, 1.5, 2.5, 3.5, 4.5, float(sys.argv[1])])):
    if i == 5:
        os.execv(sys.executable, [sys.executable, __file__, "1"]) if sys.argv[2:] else os._exit(0)
"""


def test_a_nan_before_an_exec_is_found_and_the_next_program_does_not_hide_it(capfd):
    Path("serve.py").write_text(SERVES_NAN, encoding="utf-8")
    status, _, err = here(capfd, "--strict", "--json", "report.json", "serve.py", "nan", "exec")
    loaders, findings = saved()
    assert (status, len(loaders), findings) == (1, 2, {"not-finite": "fault"}), err
    assert "the last moments of rank 0" in err


BESIDE = """
import html, os, sys, torch
from torch.utils.data import DataLoader

if __name__ == "__main__":
    list(DataLoader(range(4)))
    list(DataLoader(range(4, 8), num_workers=1, multiprocessing_context="spawn"))
    import sqlite3
    print(html.MINE, sys.modules["html"] is html, sqlite3.MINE)
"""


def test_files_beside_the_script_are_the_scripts_alone(monkeypatch):
    """Each module that we use, and Python and torch do not, has a namesake there."""
    listing = "import sys, torch, numpy.random; {}; print(*sys.modules)"
    first = "old = set(sys.modules); import loaderlab.cli, loaderlab.commands.watch"
    listing = listing.format(f"{first}, loaderlab.watching.block; print(*old)")
    old, new = map(str.split, run(sys.executable, "-c", listing)[1].splitlines())
    names = {name for name in set(new) - set(old) if "." not in name} - {"loaderlab"}
    assert {"psutil", "PIL"} <= names
    for name in (*names, "resource", "defusedxml"):
        Path(f"{name}.py").write_text(f"open('{name}.ran', 'w')", encoding="utf-8")
    for name in ("html", "sqlite3"):
        Path(f"{name}.py").write_text("MINE = 1", encoding="utf-8")
    Path("train.py").write_text(BESIDE, encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", ".", prepend=os.pathsep)
    status, out, err = run(*WATCH, "--strict", "--html", "page.html", "train.py")
    assert (status, out, list(Path().glob("*.ran"))) == (0, "1 True 1\n", []), err
    assert "Took fingerprints of 8 of 8" in err


def test_the_watch_dies_of_the_commands_signal_and_imports_nothing_from_the_current_folder():
    for name in ("typing", "argparse", "json", "html", "resource", "shutil", "zlib", "random"):
        Path(f"{name}.py").write_text(f"open('{name}.ran', 'w')", encoding="utf-8")
    status, _, err = run(*WATCH, "--", "sh", "-c", "kill -TERM $$")
    assert (status, list(Path().glob("*.ran"))) == (-signal.SIGTERM, []), err
    assert "No Python process was seen" in err


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_python_that_loads_torch_without_our_hooks_is_noticed():
    [library] = Path(torch.__file__).parent.glob("lib/libtorch_python.so")
    source = f"import mmap; file = open({str(library)!r}); import sys; {{}}; "
    source += "held = mmap.mmap(file.fileno(), 1, prot=mmap.PROT_READ); print(flush=True); input()"
    for option, first, status in (
        ("-B", "sys.modules['sitecustomize'].show_presence()", "clean"),
        ("-I", "pass", "inconclusive"),
    ):
        with (
            watch() as watching,
            started(sys.executable, option, "-c", source.format(first)) as one,
        ):
            list(torch.utils.data.DataLoader(range(3)))
            one.stdout.readline()
            lookout = Lookout(follower._follower.folder)
            lookout.look(one.pid), lookout.look(one.pid)
        assert watching.report.status == status


def here(capfd, *words):
    status = main(["watch", *words])
    out, err = capfd.readouterr()
    return status, out, " ".join(err.split())


def test_the_users_sitecustomize_still_runs_and_torch_is_not_imported(capfd, monkeypatch, tmp_path):
    Path("sitecustomize.py").write_text("MINE = 1", encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    Path("show.py").write_text(
        "import sys, sitecustomize\n"
        "ours = [x for x in [*sys.modules, *sys.path] if x == 'torch' or 'loaderlab-watch' in x]\n"
        "print(sitecustomize.MINE, ours, sys.argv[1:])",
        encoding="utf-8",
    )
    status, out, _ = here(capfd, "show.py", "--json", "a b", "--", "-h")
    assert (status, out) == (0, "1 [] ['--json', 'a b', '--', '-h']\n")


def test_a_script_that_imports_loaderlab_before_torch(capfd):
    source = (
        "from loaderlab import trace; import torch; list(trace(torch.utils.data.DataLoader([1])))"
    )
    assert "Took fingerprints of 1 of 1" in here(capfd, "--", sys.executable, "-c", source)[2]


def test_a_block_takes_nothing_from_the_scripts_folder():
    Path("html.py").write_text("print('mine')", encoding="utf-8")
    source = "from loaderlab import watch\nwith watch(): print('first')\nimport html"
    Path("train.py").write_text(source, encoding="utf-8")
    assert run(sys.executable, "train.py")[:2] == (0, "first\nmine\n")


def test_a_python_without_loaderlab(capfd):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "other"], check=True)
    status, out, err = here(capfd, "--json", "report.json", "other/bin/python", "-c", "print(1)")
    assert (status, out) == (0, "1\n") and "loaderlab is not installed for" in err
    assert json.loads(Path("report.json").read_bytes())["report"]["status"] == "inconclusive"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--", "sh", "-c", "exit 5"], 5, "No Python process was seen"),
        (["no-such-command"], 127, "no script or command no-such-command"),
        (["missing.py", "--epochs", "2"], 127, "no script or command missing.py"),
        (["./notes.txt"], 126, "cannot run ./notes.txt"),
        ([], 2, "name a script"),
        (["\x1b[2J\nforged"], 127, r"no script or command \x1b[2J\nforged"),
    ],
)
def test_a_command_that_cannot_be_watched(capfd, words, status, message):
    Path("notes.txt").touch()
    got, out, err = here(capfd, *words)
    assert (got, out) == (status, "") and message in err
