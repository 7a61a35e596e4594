"""Each Python process of a watched run imports a copy of this file, as ``sitecustomize``.

It may be any Python, with or without loaderlab. So it imports little, and does next to nothing
until the program makes a DataLoader. Only then is loaderlab imported.
"""

import os
import sys
import zlib
from importlib import import_module, util

FOLDER = os.path.dirname(os.path.abspath(__file__))


def leave_note(kind: str, text: str) -> None:
    """Equal notes share a file, so a thousand processes leave one."""
    data = text.encode("utf-8", "backslashreplace")
    try:
        with open(os.path.join(FOLDER, f"{zlib.crc32(data)}.{kind}"), "wb") as file:
            file.write(data)
    except OSError:  # the watch is over
        return


def follow() -> None:
    try:
        import_module("loaderlab.watching.recording.follower").start(FOLDER)
    except Exception as error:
        advice = "Install loaderlab in the environment that the command runs in."
        leave_note("failed", f"{sys.executable} could not import loaderlab: {error!r}. {advice}")


def await_a_loader() -> None:
    """Every constructor sets attributes, and a loader that was unpickled is at least iterated."""
    kind = getattr(sys.modules.get("torch.utils.data"), "DataLoader", None)
    waiting: dict[str, tuple[object, object]] = {}

    def spring_on(name: str) -> None:
        original = getattr(kind, name)

        def method(*arguments: object) -> object:
            if waiting:
                for hooked, (theirs, ours) in waiting.items():
                    if getattr(kind, hooked) is ours:
                        setattr(kind, hooked, theirs)
                waiting.clear()
                follow()
            return original(*arguments)

        waiting[name] = original, method
        setattr(kind, name, method)

    if kind is not None:
        spring_on("__setattr__")
        spring_on("__iter__")


class AfterTorch:
    """An import hook that finds torch as Python would, and acts once torch has been imported."""

    searching = False

    def find_spec(self, name: str, *_: object) -> object:
        if name != "torch" or self.searching:
            return None
        self.searching = True
        try:
            spec = util.find_spec(name)
        finally:
            self.searching = False
        if spec and (loader := spec.loader) and hasattr(loader, "__dict__"):
            execute = loader.exec_module

            def exec_module(module: object) -> None:
                vars(loader).pop("exec_module", None)
                execute(module)  # type: ignore[arg-type]
                sys.meta_path[:] = [other for other in sys.meta_path if id(other) != id(self)]
                await_a_loader()

            vars(loader)["exec_module"] = exec_module
        return spec


def main() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    ours = sys.modules.pop("sitecustomize")
    try:
        if util.find_spec("sitecustomize"):  # the user's own, or the system's
            import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)
        leave_note("python" if util.find_spec("loaderlab") else "lacking", sys.executable)
        if "torch" in sys.modules:
            await_a_loader()
        else:
            sys.meta_path.insert(0, AfterTorch())  # type: ignore[arg-type]


if __name__ == "sitecustomize":
    main()
