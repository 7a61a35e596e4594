"""The ``loaderlab`` command. It imports nothing until it has chosen where imports come from."""

import io
import sys

from loaderlab.watching.startup import library_path

COMMANDS = ("start", "check", "progress", "diagnose", "watch")


def main(arguments: list[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    if words[:1] != ["watch"]:
        return _run(words)
    path = sys.path.copy()  # ``PYTHONPATH`` may name the script's folder
    sys.path[:] = library_path(path, [word for word in words if word.endswith(".py")])
    try:
        return _run(words)
    finally:
        sys.path[:] = path


def _run(words: list[str]) -> int:
    import argparse
    from importlib import import_module

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows is not UTF-8
    parser = argparse.ArgumentParser(prog="loaderlab", description="A course on data loading.")
    commands = parser.add_subparsers(dest="command", required=True)
    chosen = [name for name in COMMANDS if [name] == words[:1]] or COMMANDS  # all, for the help
    modules = {name: import_module(f"loaderlab.commands.{name}") for name in chosen}
    for name, module in modules.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    further: list[str] = []
    if chosen == ["start"]:
        words, further = modules["start"].split_options(words)
    options = parser.parse_args(words, argparse.Namespace(further=further))
    status: int = modules[options.command].run(options)
    return status
