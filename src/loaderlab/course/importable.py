"""``%%importable``: make a cell's classes and functions reach workers on every platform.

Pickle sends a class as its module and name. A spawned worker is a new Python, in which the
notebook's ``__main__`` is empty. So the cell is written to a real module, named after a hash of
its content: after an edit, the kernel and the workers cannot end up with different versions.
A module never changes. So when a cell runs again, so do the importable cells that use its names.
"""

import ast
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
_cells: dict[str, str] = {}  # each module's cell, in the order in which they ran


def register(shell: "InteractiveShell") -> None:
    def importable(line: str, cell: str) -> None:
        """Run this cell as a module that workers can import. It must carry its own imports."""
        if line.split("#")[0].strip():
            raise _usage_error("%%importable takes no arguments. Start the code on the next line.")
        if renewed := run_cell(cell, shell.user_ns):
            print(f"Other cells use this one, so these were defined again: {', '.join(renewed)}.")
            print("Objects that you made from them earlier have not changed. Make those again.")

    shell.register_magic_function(importable, magic_kind="cell")


def run_cell(cell: str, notebook: dict[str, Any]) -> list[str]:
    """Run ``cell``, and then the cells that it has outdated. Return the names that they renew."""
    earlier, renewed = list(_cells), []
    notebook.update(import_cell(cell, notebook))
    for module in earlier:
        defined = _defined(_cells[module], imports=False)
        own = {name for name in defined if _home(name, notebook) == module}
        if own and _is_outdated(module, notebook):
            notebook.update(import_cell(_cells[module], notebook, only=own))
            renewed += sorted(own)
    return renewed


def import_cell(
    cell: str, notebook: dict[str, Any], only: set[str] | None = None
) -> dict[str, Any]:
    """Import ``cell`` as a new module, and return the names that it defines, or ``only`` those."""
    source = _joined(_header(cell, notebook), cell)
    name = _named_after(source)
    while name in sys.modules:  # objects of an earlier run still need its module
        name = _named_after(name)
    folder = cached_folder(name, lambda draft: (draft / f"{name}.py").write_bytes(source.encode()))
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # multiprocessing hands sys.path to every new worker
    importlib.invalidate_caches()
    found = vars(importlib.import_module(name))
    names = {key: found[key] for key in only or found if key in found and not key.startswith("__")}
    _homes.update(dict.fromkeys(_defined(cell) & set(names), name))
    _cells[name] = cell
    return names


def _joined(header: str, cell: str) -> str:
    """Each line keeps its number in the cell, for tracebacks. The magic's line is the first."""
    futures = [node for node in _from_imports(cell) if node.module == "__future__"]
    if not (header and futures):
        return f"{header}\n{cell}"
    lines, last = ("\n" + cell).encode().splitlines(keepends=True), futures[-1]
    row, end = last.end_lineno or 0, last.end_col_offset  # nothing may come before those imports
    lines[row] = lines[row][:end] + f"; {header}".encode() + lines[row][end:]
    return b"".join(lines).decode()


def _from_imports(cell: str) -> list[ast.ImportFrom]:
    return [node for node in ast.parse(cell).body if isinstance(node, ast.ImportFrom)]


def _named_after(text: str) -> str:
    return MODULE_PREFIX + hashlib.sha256(text.encode()).hexdigest()[:16]


def _home(name: str, notebook: dict[str, Any]) -> str | None:
    """The module from which the notebook has its present value of ``name``."""
    home = _homes.get(name)
    is_same = home and name in notebook and getattr(sys.modules[home], name) is notebook[name]
    return home if is_same else None


def _is_outdated(module: str, notebook: dict[str, Any]) -> bool:
    """Whether a cell has since given a new value to a name that this module took from a cell."""
    seen = vars(sys.modules[module])
    used = [name for name in _borrowed(_cells[module]) if name in seen]
    if not all(_home(name, notebook) for name in used):
        return False  # a plain cell has taken a name over, so this cell could not run
    return any(seen[name] is not notebook[name] for name in used)


def _usage_error(message: str) -> Exception:
    from IPython.core.error import UsageError  # the command line runs without IPython

    return UsageError(message)


def _scope(cell: str) -> symtable.SymbolTable:
    return symtable.symtable("\n" + cell, "<%%importable cell>", "exec")


def _defined(cell: str, imports: bool = True) -> set[str]:
    symbols = _scope(cell).get_symbols()
    names = {s.get_name() for s in symbols if s.is_assigned() or (imports and s.is_imported())}
    starred: dict[str, Any] = {}
    for node in _from_imports(cell) if imports else ():
        if node.names[0].name == "*" and node.module in sys.modules:  # we import nothing early
            exec(f"from {node.module} import *", {}, starred)
    return names | starred.keys()


def _borrowed(cell: str) -> list[str]:
    names = set(_globals_read(_scope(cell))) - _defined(cell) - (vars(builtins).keys() - _homes)
    return sorted(name for name in names if not name.startswith("__"))


def _header(cell: str, notebook: dict[str, Any]) -> str:
    """Import what earlier importable cells define. Refuse what only the notebook has."""
    imports, notebook_only = [], []
    for name in _borrowed(cell):
        if home := _home(name, notebook):
            imports.append(f"from {home} import {name}")
        elif name in notebook:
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
