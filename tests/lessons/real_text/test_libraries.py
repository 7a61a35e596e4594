"""What the lesson says about the network and about threads, tried in new processes."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from lesson_files import ROOT

from loaderlab.course import authoring

# The hook raises before the call is made, so nothing leaves this machine in either case.
NO_NETWORK = """
import sys
attempts = []
def refuse(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        attempts.append(event)
        raise OSError("no network in this test")
sys.addaudithook(refuse)
"""
LOAD = """
from datasets import load_dataset
for streaming in (False, True):
    assert len(list(load_dataset("json", data_files=FILES, streaming=streaming)["train"])) == 841
print(len(attempts))
"""
THREADS = """
import os, psutil, tokenizers
from tokenizers import Tokenizer, models
spec = Tokenizer(models.WordPiece({"[UNK]": 0, "a": 1, "##a": 2}))
tokenizer = spec.compile() if hasattr(spec, "compile") else spec
def new_threads():
    before = psutil.Process().num_threads()
    tokenizer.encode_batch(["a" * 50] * 20_000)
    return psutil.Process().num_threads() - before
%s
print(new_threads(), flush=True)
if not os.fork():
    print(new_threads(), flush=True)
    os._exit(0)
os.wait()
"""


def python(code, **settings):
    ours = ("HF_", "TOKENIZERS_", "RAYON_", "XDG_CACHE")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(ours)} | settings
    # From 3.12, Python itself warns of a fork beside threads.
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", code]
    run = subprocess.run(
        command, env=environment, capture_output=True, encoding="utf-8", timeout=300
    )
    assert run.returncode == 0, run.stderr
    return list(map(int, run.stdout.split())), run.stderr


@pytest.mark.launches
def test_the_first_cell_keeps_datasets_off_the_network_and_out_of_the_home_folder(tmp_path):
    first = authoring.read(ROOT / "notebooks/17_real_text.ipynb").cells[1].source
    code = NO_NETWORK + first.replace("%reload_ext loaderlab", "") + LOAD
    assert python(code, HF_HOME=str(tmp_path)) == ([0], "")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.skipif(sys.platform == "linux" and len(os.sched_getaffinity(0)) < 2, reason="one core")
def test_the_tokenizers_threads():
    (parent, child), warning = python(THREADS % "")
    [with_variable, _], no_warning = python(THREADS % "", TOKENIZERS_PARALLELISM="false")
    assert parent > 0 and child == 0 and not no_warning
    if version("tokenizers").startswith("0."):
        assert with_variable == 0
        assert "just got forked" in warning or not version("tokenizers").startswith("0.21.")
    else:
        assert with_variable == parent and not warning
        assert python(THREADS % "tokenizers.set_max_threads(1)") == ([0, 0], "")
