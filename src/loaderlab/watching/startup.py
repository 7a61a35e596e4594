"""Each Python process of a watched run imports a copy of this file, as ``sitecustomize``.

It may be any Python, with or without loaderlab. It does next to nothing until the program makes a
DataLoader, and only then is loaderlab imported. Until then it uses only modules that every Python
has loaded already: any other might take the place of a file beside the script.
"""

import os
import sys
from _frozen_importlib_external import PathFinder
from _thread import get_ident

FOLDER = os.path.dirname(os.path.abspath(__file__))
SHARED = ("loaderlab", "torch", "numpy", "PIL")  # we must see the same classes as the program does
_first_path: "list[str]" = []  # before the program could change it


def leave_note(kind: str, text: str) -> None:
    """Equal notes share a file, so a thousand processes leave one."""
    data = text.encode("utf-8", "backslashreplace")
    name = int.from_bytes(data, "big") % (2**61 - 1)
    try:
        with open(os.path.join(FOLDER, f"{name}.{kind}"), "wb") as file:
            file.write(data)
    except OSError:  # the watch is over
        return


def library_path(path: "list[str]", scripts: "list[str]") -> "list[str]":
    """``path`` without the current folder and those of ``scripts``, unless libraries live there."""
    real = os.path.realpath
    folders = [os.curdir, *map(os.path.dirname, [*scripts, *map(real, scripts)])]
    theirs = set(map(real, folders)) - {real(os.path.dirname(os.__file__))}
    entries = [entry for entry in path if isinstance(entry, str)]
    return [entry for entry in entries if real(entry) not in theirs or holds_libraries(entry)]


def holds_libraries(folder: str) -> bool:
    """As ``site-packages`` does, or a project's folder after ``pip install --target .``."""
    return os.path.isdir(os.path.join(folder, "torch", "utils", "data"))


def find(name: str, path: "list[str] | None" = None) -> object:
    """The spec of a top-level module, as Python would find it if ``path`` were ``sys.path``."""
    for finder in sys.meta_path:
        if not isinstance(finder, (OwnImports, AfterTorch)) and hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, path if finder is PathFinder else None)
            if spec:
                return spec
    return None


class OwnImports:
    """In this block, this thread imports from libraries only. The program's imports are untouched.

    Where one of the program's files has the name of a library, the two never meet: the program's
    module is set aside for the block, and the library's is taken out of ``sys.modules`` after it.
    """

    def __enter__(self) -> None:
        script = getattr(sys.modules.get("__main__"), "__file__", None)
        self.path = library_path([*_first_path, *sys.path], [script] if script else [])
        self.thread, self.before = get_ident(), set(sys.modules)
        loaded = {name for name in self.before if "." not in name}.difference(SHARED)
        self.aside = self.take_out({name for name in loaded if self.is_the_programs(name)})
        sys.meta_path.insert(0, self)  # type: ignore[arg-type]

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)  # type: ignore[arg-type]
        new = set(sys.modules).difference(self.before, SHARED)
        self.take_out({name for name in new if "." not in name and self.clashes(name)})
        self.take_out(set(self.aside))
        sys.modules.update(self.aside)  # type: ignore[arg-type]

    def find_spec(self, name: str, *_: object) -> object:
        if "." in name or get_ident() != self.thread:
            return None
        spec = find(name, self.path)
        if spec is None and name not in SHARED:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return spec

    def clashes(self, name: str) -> bool:
        theirs = getattr(PathFinder.find_spec(name, self.elsewhere()), "origin", None)
        ours = theirs and find(name, self.path)
        return bool(ours) and getattr(ours, "origin", None) != getattr(find(name), "origin", None)

    def is_the_programs(self, name: str) -> bool:
        if not self.clashes(name):
            return False
        file = getattr(sys.modules[name], "__file__", None)
        return file == getattr(find(name), "origin", None)

    def elsewhere(self) -> "list[str]":
        return [entry for entry in sys.path if entry not in _first_path or entry not in self.path]

    def take_out(self, packages: "set[str]") -> "dict[str, object]":
        names = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
        return {name: sys.modules.pop(name) for name in names}


def follow() -> None:
    if not os.path.isdir(FOLDER):  # a fork server outlives the watch
        return
    try:
        with OwnImports():
            __import__("loaderlab.watching.following.follower", fromlist=["start"]).start(FOLDER)
    except Exception as error:
        advice = "Install loaderlab in the environment that the command runs in."
        leave_note("failed", f"{sys.executable} could not import loaderlab: {error!r}. {advice}")


def await_a_loader() -> None:
    """A constructor sets attributes, an unpickled loader is iterated, a worker gets a fetcher."""
    waiting: list[tuple[object, str, object, object]] = []

    def spring_on(owner: str, name: str) -> None:
        kind = getattr(sys.modules.get("torch.utils.data"), owner, None)
        if kind is None or name not in vars(kind):
            return
        original = getattr(kind, name)

        def method(*arguments: object, **more: object) -> object:
            if waiting:
                for hooked, attribute, theirs, ours in waiting:
                    if getattr(hooked, attribute) is ours:
                        setattr(hooked, attribute, theirs)
                waiting.clear()
                follow()
            return original(*arguments, **more)

        waiting.append((kind, name, vars(kind)[name], method))
        setattr(kind, name, method)

    spring_on("DataLoader", "__setattr__")
    spring_on("DataLoader", "__iter__")
    spring_on("_DatasetKind", "create_fetcher")


class AfterTorch:
    """An import hook that finds torch as Python would, and acts once torch has been imported."""

    searching = False  # another hook may also ask all the others

    def find_spec(self, name: str, *_: object) -> object:
        if name != "torch" or self.searching:
            return None
        self.searching = True
        try:
            spec = find(name)
        finally:
            self.searching = False
        loader = getattr(spec, "loader", None)
        if loader and hasattr(loader, "__dict__"):
            execute = loader.exec_module

            def exec_module(module: object) -> None:
                vars(loader).pop("exec_module", None)
                show_presence()
                execute(module)
                sys.meta_path[:] = [other for other in sys.meta_path if id(other) != id(self)]
                await_a_loader()

            vars(loader)["exec_module"] = exec_module
        return spec


def show_presence() -> None:
    """Keep this file open. A fork inherits that along with our hooks, and ``exec`` ends both."""
    if sys.platform == "linux" and os.path.exists(__file__):  # else the watch is over
        os.open(__file__, os.O_RDONLY)


def main() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    ours = sys.modules.pop("sitecustomize")
    try:
        if find("sitecustomize"):  # the user's own, or the system's
            __import__("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)
        _first_path[:] = library_path(sys.path, [])
        leave_note("python" if find("loaderlab") else "lacking", sys.executable)
        if "torch" in sys.modules:
            show_presence()
            await_a_loader()
        else:
            sys.meta_path.insert(0, AfterTorch())  # type: ignore[arg-type]


if __name__ == "sitecustomize":
    main()
