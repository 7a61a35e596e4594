"""Check that this machine can run the course."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 0 when the machine is ready, and 1 when it is not."


def run(options: argparse.Namespace) -> int:
    from loaderlab.lessons.start_here.environment import (
        check_environment,  # imports torch, which is slow
    )

    machine = check_environment()
    print(machine)
    return 0 if machine.ok else 1
