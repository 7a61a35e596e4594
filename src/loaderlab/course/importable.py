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
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

from loaderlab.course.cache import cached_folder

_PREFIX = "loaderlab_cell_"


def register(shell: InteractiveShell) -> None:
    def importable(line: str, cell: str) -> None:
        """Run this cell as a module that workers can import. It must carry its own imports."""
        if line.split("#")[0].strip():
            raise UsageError("%%importable takes no arguments. Start the code on the next line.")
        shell.push(import_cell(cell, shell.user_ns))

    shell.register_magic_function(importable, magic_kind="cell")


def import_cell(cell: str, notebook: dict[str, Any]) -> dict[str, Any]:
    """Import ``cell`` as a module, and return the names that it defines."""
    # The header stands where the magic's line stood, so tracebacks give the cell's line numbers.
    source = f"{_header(cell, notebook)}\n{cell}"
    name = _PREFIX + hashlib.sha256(source.encode()).hexdigest()[:16]
    folder = cached_folder(name, lambda draft: (draft / f"{name}.py").write_bytes(source.encode()))
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # multiprocessing hands sys.path to every new worker
    importlib.invalidate_caches()
    module = importlib.import_module(name)
    return {key: value for key, value in vars(module).items() if not key.startswith("__")}


def _header(cell: str, notebook: dict[str, Any]) -> str:
    """Import what earlier importable cells define. Refuse what only the notebook has."""
    scope = symtable.symtable("\n" + cell, "<%%importable cell>", "exec")
    own = {s.get_name() for s in scope.get_symbols() if s.is_assigned() or s.is_imported()}
    imports, notebook_only = [], []
    for name in sorted(set(_globals_read(scope)) - own - set(vars(builtins))):
        if name not in notebook or name.startswith("__"):
            continue
        home = str(getattr(notebook[name], "__module__", ""))
        if home.startswith(_PREFIX) and getattr(sys.modules[home], name, None) is notebook[name]:
            imports.append(f"from {home} import {name}")
        else:
            notebook_only.append(name)
    if notebook_only:
        raise UsageError(
            f"This %%importable cell uses {', '.join(notebook_only)} from the notebook, which a "
            "worker cannot see. Import or define each in this cell, or pass it in as an argument."
        )
    return "; ".join(imports)


def _globals_read(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced())
    for child in scope.get_children():
        yield from _globals_read(child)
