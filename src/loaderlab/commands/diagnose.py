"""Look for faults in a DataLoader."""

import argparse
import functools
import json
import os
import pkgutil
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import loaderlab
from loaderlab.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 0 when clean, 1 on a fault, 2 on misuse, 3 if inconclusive."
    parser.add_argument(
        "target",
        metavar="TARGET",
        help="package.module:function or file.py:function, a function that returns the loader, "
        "or a (training, validation) pair",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--seconds", type=float, default=10, help="time limit (default: 10)")
    parser.add_argument(
        "--before-epoch", metavar="TARGET", help="a function of (loader, epoch), as your loop does"
    )
    parser.add_argument("--label", metavar="TARGET", help="a function from sample to class")
    parser.add_argument("--ranks", type=int, default=1, help="call it on this many ranks")


def run(options: argparse.Namespace) -> int:
    try:
        with _apart_from_the_command(options.target):
            resolve = _resolve if options.ranks == 1 else _on_each_rank
            make_loader = resolve(options.target)
            hooks = {
                name: resolve(target)
                for name in ("before_epoch", "label")
                if (target := getattr(options, name))
            }
            report = loaderlab.diagnose(
                make_loader, seconds=options.seconds, ranks=options.ranks, **hooks
            )
    except (TypeError, ValueError, OSError) as error:
        print(f"loaderlab diagnose: {printable(error)}", file=sys.stderr)
        return 2
    print(json.dumps(report.as_dict(), indent=2) if options.json else report)
    return {"clean": 0, "fault": 1, "inconclusive": 3}[report.status]


@contextmanager
def _apart_from_the_command(target: str) -> Iterator[None]:
    """The user's code sees none of our arguments. All that it prints goes to standard error."""
    arguments, sys.argv = sys.argv, [target.rpartition(":")[0]]
    output = os.dup(1)
    os.dup2(2, 1)  # for compiled code and subprocesses
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.argv = arguments
        os.dup2(output, 1)
        os.close(output)


def _on_each_rank(target: str) -> Callable[..., Any]:
    """As under torchrun, each rank runs the file itself, with its own variables and seeds."""
    source, _, name = target.rpartition(":")
    if not source or not name:
        _resolve(target)  # raises
    resolved = functools.cache(lambda: _resolve(target))

    def call(*arguments: Any) -> Any:
        return resolved()(*arguments)

    call.__name__ = target
    return call


def _resolve(target: str) -> Callable[..., Any]:
    """The function that ``package.module:function`` or ``file.py:function`` names."""
    source, _, name = target.rpartition(":")
    if not source or not name.replace(".", "").isidentifier():
        raise ValueError(f"expected package.module:function or file.py:function, got {target!r}")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    module = _import_file(Path(source).expanduser()) if source.endswith(".py") else source
    _run_users(f"importing {source}", lambda: pkgutil.resolve_name(f"{module}:"))
    try:
        found = pkgutil.resolve_name(f"{module}:{name}")
    except AttributeError:
        raise ValueError(f"{source} has no {name!r}") from None
    if not callable(found):
        raise TypeError(f"{target} must be a function, and is a {type(found).__name__}")
    return cast(Callable[..., Any], found)


def _import_file(file: Path) -> str:
    """Import a file under its own name, by which pickle will look its classes up. Returns it."""
    if not file.is_file():
        raise FileNotFoundError(f"there is no file {file}")
    file = file.resolve()
    folder, names = file.parent, [re.sub(r"\W|^(?=\d)", "_", file.stem)]
    sys.path.insert(0, str(folder))  # its neighbours, as when it is run as a script
    while (folder / "__init__.py").exists() and folder.name.isidentifier():
        folder, names = folder.parent, [folder.name, *names]
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    name = ".".join(names)
    if name in sys.modules or name in sys.stdlib_module_names:
        if getattr(sys.modules.get(name), "__file__", None) == str(file):
            return name
        name += "_"  # a file called code.py must not displace the standard library's
    loader = SourceFileLoader(name, str(file))
    module = sys.modules[name] = ModuleType(name)
    module.__file__, module.__package__ = str(file), name.rpartition(".")[0]
    _run_users(f"importing {file.name}", lambda: loader.exec_module(module))
    return name


def _run_users(doing: str, function: Callable[[], Any]) -> Any:
    """An error in the user's code is misuse, and must not leave with the status of a fault."""
    try:
        return function()
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = (__file__, pkgutil.__file__)
        own = [f for f in frames if f.filename not in ours and "importlib" not in f.filename]
        where = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        raise ValueError(f"{doing} raised {type(error).__name__}: {error}{where}") from error
