"""Take away what Windows or macOS lacks, in each Python that has this folder on its path.

Every module loses fork, wids, the fine CPU clock and UTF-8 output. Python's own library and torch
were built for this system and need the rest, so only the course's code loses that: the package,
the cells, and the scripts that they start. That code is told that it runs on Windows.
"""

import builtins
import ctypes
import multiprocessing.context
import os
import signal
import sys
import time

TICK = 1 / 64  # seconds between two steps of Windows' CPU clocks
MISSING_MODULES = {"fcntl", "resource", "pwd", "termios"}
MISSING_NAMES = {
    os: "pread pwrite killpg setpgid getuid geteuid sched_getaffinity posix_fadvise "
    "register_at_fork chown fchown mkfifo setsid sysconf",
    signal: "SIGKILL SIGCHLD SIGALRM SIGHUP SIGQUIT SIGUSR1 SIGUSR2 pthread_sigmask",
}
# Modules that only pass a path on. tempfile is not one: it deletes open files only where it can.
FILE_HELPERS = {"pathlib", "os", "shutil", "genericpath", "posixpath", "contextlib", __name__}


def is_ours(frame):
    name = frame.f_globals.get("__name__", "")
    if name in ("__main__", "__mp_main__"):  # but not `python -m library`
        name = getattr(frame.f_globals.get("__spec__"), "name", "loaderlab")
    return name.startswith("loaderlab")


def is_called_by_us():
    frame = sys._getframe(1)
    while frame and (
        frame.f_globals.get("__name__", "").partition(".")[0] in FILE_HELPERS
        or frame.f_code.co_qualname.startswith("TemporaryDirectory.")
    ):
        frame = frame.f_back
    return bool(frame) and is_ours(frame)


def change_for_us(module, missing=(), **values):
    real = {name: vars(module).pop(name) for name in (*missing, *values) if hasattr(module, name)}

    def look_up(name):
        if name in real and not is_ours(sys._getframe(1)):
            return real[name]
        if name in values:
            return values[name]
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    module.__getattr__ = look_up


def import_less(name, globals=None, locals=None, fromlist=(), level=0, real=builtins.__import__):
    if name in MISSING_MODULES and not level and is_ours(sys._getframe(1)):
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    return real(name, globals, locals, fromlist, level)


def is_held(path, folder):
    """Whether this process has the file open, or mapped."""
    try:
        file = os.stat(path, dir_fd=None if folder == -1 else folder, follow_symlinks=False)
    except OSError:
        return False
    for descriptor in os.listdir("/dev/fd"):
        try:
            if os.path.samestat(file, os.fstat(int(descriptor))):
                return not os.path.isdir(f"/dev/fd/{descriptor}")
        except OSError:
            pass
    device = b" %02x:%02x %d " % (os.major(file.st_dev), os.minor(file.st_dev), file.st_ino)
    with open("/dev/fd/../maps", "rb") as maps:  # /proc/self/maps, by a name that is not refused
        return device in maps.read()


def refuse(event, arguments):
    if event in ("open", "os.listdir", "os.scandir"):
        if str(arguments[0]).startswith("/proc/") and is_called_by_us():
            raise FileNotFoundError(2, "No such file or directory", arguments[0])
    elif event in ("os.remove", "os.rename") and is_called_by_us():
        half = len(arguments) // 2  # the paths, and then their folders
        if any(map(is_held, arguments[:half], arguments[half:])):
            raise PermissionError(13, "The file is being used by a process", arguments[0])


def stat_less(path, *arguments, real=os.stat, **options):
    refuse("open", [path])
    return real(path, *arguments, **options)


def coarse(clock):
    return lambda: clock() // TICK * TICK


class Library(ctypes.CDLL):
    """Windows has one C library, which holds the mathematics too. Here libm leads to both."""

    def __init__(self, name, *arguments, **options):
        super().__init__("libm.so.6" if name == "ucrtbase" else name, *arguments, **options)


del os.fork
contexts = multiprocessing.context._concrete_contexts
del contexts["fork"], contexts["forkserver"]
multiprocessing.context._default_context._default_context = contexts["spawn"]
multiprocessing.get_all_start_methods = lambda: ["spawn"]
sys.modules["wids"] = None
time.thread_time, time.process_time = coarse(time.thread_time), coarse(time.process_time)
if sys.stdout and "PYTHONIOENCODING" not in os.environ:
    sys.stdout.reconfigure(encoding="cp1252")

change_for_us(sys, platform="win32")
ctypes.CDLL = Library
for module, names in MISSING_NAMES.items():
    change_for_us(module, names.split())
builtins.__import__ = import_less
for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
    supported.add(stat_less)
os.stat = stat_less
sys.addaudithook(refuse)
