"""Reading a running thread's stack must not corrupt the interpreter."""

import gc
import subprocess
import sys
import threading

from loaderlab.observing import stacks
from loaderlab.observing.stacks import StackReader

# Each collection in the reader lets go of the GIL, as a finalizer can, while calls come and go.
STRESS = """
import gc, runpy, sys, threading, time
StackReader = runpy.run_path(sys.argv[1])["StackReader"]  # its package would import torch

def work(depth):
    return [work(depth - 1) for _ in "x"] if depth else time.sleep(0.0001)

def look():
    while len(depths) < 300 or max(depths) <= 10:
        time.sleep(0.0003)
        depths.append(len(StackReader(["work"]).read(threading.main_thread().ident)))

def collecting(*_):
    if threading.current_thread() is reader and sys._getframe(1).f_code.co_name == "_walk":
        inside.append(time.sleep(0.0002))

depths, inside, reader = [], [], threading.Thread(target=look)
gc.callbacks.append(collecting)
gc.set_threshold(5)
reader.start()
while reader.is_alive():
    work(len(depths) % 30)
print(max(depths) > 10, gc.isenabled(), not inside or sys.version_info >= (3, 12))
"""


def test_the_interpreter_survives():
    done = subprocess.run(
        [sys.executable, "-c", STRESS, stacks.__file__], capture_output=True, timeout=120
    )
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, [b"True"] * 3, b"")


def test_it_gives_the_first_arguments_and_leaves_the_collector_as_it_was():
    def asked_for(one, two, three):
        return StackReader(["asked_for"]).read(threading.get_ident())

    gc.disable()
    try:
        [frame] = [frame for frame in asked_for(1, 2, 3) if frame.arguments]
        assert not gc.isenabled()
    finally:
        gc.enable()
    assert (frame.arguments, frame.line) == ((1, 2), asked_for.__code__.co_firstlineno + 1)
