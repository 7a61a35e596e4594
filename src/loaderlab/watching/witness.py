"""A tiny process beside the watched command, run as a script with its signals blocked.

Ctrl-C goes to the whole process group, and ``kill`` may go to ``loaderlab watch`` alone. The
command must get each signal once, and a signal does not say which way it was sent. So we ask this
witness whether it got the signal too. If ``loaderlab watch`` is killed outright, so is the command.
"""

import os
import shutil
import signal
import sys
import time

PATIENCE = 0.05  # seconds: some tools signal the processes of a job one by one


def main() -> None:
    folder, command = (sys.stdin.readline().removesuffix("\n") for _ in range(2))
    for line in sys.stdin:
        if (number := int(line)) not in signal.sigpending():
            time.sleep(PATIENCE)
        print(int(number in signal.sigpending() and signal.sigwait({number}) > 0), flush=True)
    try:
        os.kill(int(command), signal.SIGKILL)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
