GLOBALS = "def globals_read(function):\n    found = dis.get_instructions(function)\n    return {}"
COMPILER = """
def to_instructions(node):
    if isinstance(node, ast.Constant):
        return [("LOAD_CONST", node.value)]
    if isinstance(node, ast.Name):
        return [("LOAD_FAST", node.id)]
    left, right = list(to_instructions(node.left)), list(to_instructions(node.right))
    operation = [("BINARY_OP", {{ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}}[type(node.op)])]
    return {}
"""
FRESH = """
def cache_is_fresh(cache, source):
    magic, _, time, size = struct.unpack("<4sIII", cache.read_bytes()[:16])
    ours, now = magic == importlib.util.MAGIC_NUMBER, source.stat()
    return {}
"""
LDEXP = """
def c_ldexp():
    from ctypes import c_double, c_float, c_int
    function = libm["ldexp"]
    {}
    return function
"""

WRONG = {
    "globals_read": [
        (GLOBALS.format("set(function.__code__.co_names)"), "Attribute names"),
        (GLOBALS.format("{i.argval for i in found if 'LOAD' in i.opname}"), "Locals"),
        (GLOBALS.format("{i.argval for i in found if 'GLOBAL' in i.opname}"), "and stores"),
        (GLOBALS.format("{i.argrepr for i in found if i.opname == 'LOAD_GLOBAL'}"), "argrepr"),
        (GLOBALS.format("[i.argval for i in found]"), "Return a set"),
    ],
    "to_instructions": [
        (COMPILER.format("left + operation + right"), "Both operands"),
        (COMPILER.format("right + left + operation"), "pushed first"),
        (COMPILER.format("left + right"), "Exactly one value"),
    ],
    "cache_is_fresh": [
        (FRESH.format("ours and (time, size) == (now.st_mtime, now.st_size)"), "whole seconds"),
        (FRESH.format("ours and time >= int(now.st_mtime) and size == now.st_size"), "Older"),
        (FRESH.format("ours and time == int(now.st_mtime)"), "size counts"),
        (FRESH.format("(time, size) == (int(now.st_mtime), now.st_size)"), "first four bytes"),
    ],
    "c_ldexp": [
        (LDEXP.format("function.restype = c_double"), "argtypes"),
        (LDEXP.format("function.argtypes = [c_double, c_int]"), "returns a `double`"),
        (
            LDEXP.format("function.argtypes, function.restype = [c_float, c_int], c_double"),
            "expects a `double`",
        ),
        ("def c_ldexp():\n    return __import__('math').ldexp", "C function itself"),
    ],
}

RIGHT = {
    "globals_read": [
        GLOBALS.format("frozenset(i.argval for i in found if i.opname == 'LOAD_GLOBAL')")
    ],
    "to_instructions": [COMPILER.format("iter([*left, *right, *operation])")],
    "cache_is_fresh": [FRESH.format("ours and time == now.st_mtime // 1 and size == now.st_size")],
    "c_ldexp": [
        LDEXP.format("function = ctypes.CFUNCTYPE(c_double, c_double, c_int)(('ldexp', libm))")
    ],
}
