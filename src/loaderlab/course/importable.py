"""``%%importable``: make a cell's classes and functions reach workers on every platform.

Pickle sends a class as its module and name. A spawned worker is a new Python, in which the
notebook's ``__main__`` is empty. So the cell is written to a real module, named after a hash of
its content: after an edit, the kernel and the workers cannot end up with different versions.
"""

import builtins
import hashlib
import importlib
import symtable
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from loaderlab.course.cache import cached_folder

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

MODULE_PREFIX = "loaderlab_cell_"

_homes: dict[str, str] = {}  # for each name, the module of the last cell that defined it


def register(shell: "InteractiveShell") -> None:
    def importable(line: str, cell: str) -> None:
        """Run this cell as a module that workers can import. It must carry its own imports."""
        if line.split("#")[0].strip():
            raise _usage_error("%%importable takes no arguments. Start the code on the next line.")
        shell.push(import_cell(cell, shell.user_ns))

    shell.register_magic_function(importable, magic_kind="cell")


def import_cell(cell: str, notebook: dict[str, Any]) -> dict[str, Any]:
    """Import ``cell`` as a module, and return the names that it defines."""
    # The header stands where the magic's line stood, so tracebacks give the cell's line numbers.
    source = f"{_header(cell, notebook)}\n{cell}"
    name = MODULE_PREFIX + hashlib.sha256(source.encode()).hexdigest()[:16]
    folder = cached_folder(name, lambda draft: (draft / f"{name}.py").write_bytes(source.encode()))
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # multiprocessing hands sys.path to every new worker
    importlib.invalidate_caches()
    module = importlib.import_module(name)
    names = {key: value for key, value in vars(module).items() if not key.startswith("__")}
    _homes.update(dict.fromkeys(_defined(cell) & set(names), name))
    return names


def _usage_error(message: str) -> Exception:
    from IPython.core.error import UsageError  # the command line runs without IPython

    return UsageError(message)


def _scope(cell: str) -> symtable.SymbolTable:
    return symtable.symtable("\n" + cell, "<%%importable cell>", "exec")


def _defined(cell: str) -> set[str]:
    return {s.get_name() for s in _scope(cell).get_symbols() if s.is_assigned() or s.is_imported()}


def _header(cell: str, notebook: dict[str, Any]) -> str:
    """Import what earlier importable cells define. Refuse what only the notebook has."""
    imports, notebook_only = [], []
    for name in sorted(set(_globals_read(_scope(cell))) - _defined(cell) - set(vars(builtins))):
        if name not in notebook or name.startswith("__"):
            continue
        home = _homes.get(name)
        if home and getattr(sys.modules[home], name) is notebook[name]:
            imports.append(f"from {home} import {name}")
        else:
            notebook_only.append(name)
    if notebook_only:
        raise _usage_error(
            f"This %%importable cell uses {', '.join(notebook_only)} from the notebook, which a "
            "worker cannot see. Import or define each in this cell, or pass it in as an argument."
        )
    return "; ".join(imports)


def _globals_read(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced())
    for child in scope.get_children():
        yield from _globals_read(child)
