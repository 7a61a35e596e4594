"""Which cells must run before a given one? Running whole lessons again would take minutes.

The answer follows names, so it misses a cell that only mutates an object. The widget test would
notice, because it compares the live picture with the one that Run All stored.
"""

import ast
import symtable


def cells_needed(sources, targets):
    """The positions of ``targets`` and of every earlier cell that may bind a name they read.

    >>> cells_needed({0: "a = 1", 1: "b = 2", 2: "def f(): return a", 3: "f()", 4: "a = 3"}, [3])
    [0, 2, 3]
    >>> cells_needed({0: "%reload_ext", 1: "%%importable\\nA = 1", 2: "n = 1", 3: "n = A; n"}, [3])
    [0, 1, 3]
    """
    names = {position: _names(source) for position, source in sources.items()}
    needed = set()
    for target in targets:
        earlier = [position for position in sources if position < target]
        chosen, found = set(), {target, *(p for p in earlier if "%reload_ext" in sources[p])}
        while found != chosen:
            chosen = found
            wanted = set().union(*(names[position][0] for position in chosen))
            found = chosen | {position for position in earlier if names[position][1] & wanted}
        needed |= chosen
    return sorted(needed)


def _names(source):
    """The global names that a cell reads before it has bound them, and those that it binds."""
    code = "\n".join(line for line in source.splitlines() if not line.startswith("%"))
    read, bound = set(), set()
    for statement in ast.parse(code).body:
        scope = symtable.symtable(ast.unparse(statement), "<cell>", "exec")
        read |= set(_globals_read(scope)) - bound
        symbols = scope.get_symbols()
        bound |= {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}
    return read, bound


def _globals_read(scope):
    yield from (s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced())
    for child in scope.get_children():
        yield from _globals_read(child)
