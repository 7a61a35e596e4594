GLOBALS = "def globals_read(function):\n    found = [*dis.Bytecode(function)]\n    return {}"
READ = "{i.argval for i in found if i.opname == 'LOAD_GLOBAL'}"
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
MATCHES = "ours and (time, size) == (int(now.st_mtime), now.st_size)"
LDEXP = """
def c_ldexp():
    from ctypes import c_double, c_float, c_int
    function = libm["ldexp"]
    {}
    return function
"""
DECLARED = "function.argtypes, function.restype = (c_double, ctypes.c_int32), c_double"

WRONG = {
    "globals_read": [
        (GLOBALS.format("set(function.__code__.co_names)"), "Attribute names"),
        (GLOBALS.format("{i.argval for i in found if 'LOAD' in i.opname}"), "Locals"),
        (GLOBALS.format("{i.argval for i in found if 'GLOBAL' in i.opname}"), "and stores"),
        (GLOBALS.format("{i.argrepr for i in found if i.opname == 'LOAD_GLOBAL'}"), "argrepr"),
        (GLOBALS.format("[i.argval for i in found]"), "a set of names"),
        (GLOBALS.format("{i for i in found if i.opname == 'LOAD_GLOBAL'}"), "`globals_read` on"),
        (GLOBALS.format("{i.arg for i in found if i.opname == 'LOAD_GLOBAL'}"), "only names"),
        (GLOBALS.format(f"{READ} & set(function.__globals__)"), "built-ins"),
        (GLOBALS.format(f"{READ} & {{*function.__globals__, 'len', 'abs'}}"), "not yet defined"),
        (GLOBALS.format("set(function.__globals__)"), "of this function"),
        (GLOBALS.format(f"{READ} - {{i.argval for i in found if 'ATTR' in i.opname}}"), "scale"),
    ],
    "to_instructions": [
        (COMPILER.format("left + operation + right"), "Both operands"),
        (COMPILER.format("right + left + operation"), "pushed first"),
        (COMPILER.format("left + right"), "Exactly one value"),
        (COMPILER.format("[left, right, *operation]"), "a flat list of pairs"),
        (COMPILER.format("left + right + [('BINARY_OP', node.op)]"), "strings in `SYMBOLS`"),
        (COMPILER.format("left + right + [('BINARY_OP', node.op)]"), "Add"),
        (COMPILER.format("left").replace("node.value", "str(node.value)"), "with its type"),
        (COMPILER.format("left").replace("LOAD_FAST", "LOAD_CONST"), "A name needs"),
        (COMPILER.format("left + right + [('BINARY_OP', '+')]"), "the right one"),
        (COMPILER.format("left + right + operation + [('RETURN_VALUE', None)]"), "Use only"),
        (COMPILER.format("left[:1] + right[:1] + operation"), "pixel * 2 + 1"),
        (
            COMPILER.format(
                "(right + left if type(node.op) is ast.Mult else left + right) + operation"
            ),
            "in their order",
        ),
        (COMPILER.format("left + right + operation").replace("node.value", "node"), "`.value`"),
        (
            COMPILER.format("left + right + operation").replace("node.value", "int(node.value)"),
            "x * 0.5",
        ),
    ],
    "cache_is_fresh": [
        (FRESH.format("ours and (time, size) == (now.st_mtime, now.st_size)"), "whole seconds"),
        (FRESH.format("ours and time >= int(now.st_mtime) and size == now.st_size"), "Older"),
        (FRESH.format("ours and time == int(now.st_mtime)"), "size counts"),
        (FRESH.format("(time, size) == (int(now.st_mtime), now.st_size)"), "first four bytes"),
        (FRESH.format("ours and (time, size) == (round(now.st_mtime), now.st_size)"), "fraction"),
        (FRESH.format("ours and abs(time - now.st_mtime) < 2 and size == now.st_size"), "next"),
        (FRESH.format("ours and time == int(now.st_mtime) and size >= now.st_size"), "shorter"),
        (
            FRESH.format("ours and (time, size) == (int(now.st_mtime), len(source.read_text()))"),
            "é",
        ),
        (FRESH.format(f"{MATCHES} and size > 0"), "empty"),
        (FRESH.format(f"{MATCHES} and '2' not in source.read_text()"), "reads no source"),
        (FRESH.format("cache.stat().st_mtime >= now.st_mtime"), "Compare the times"),
        (FRESH.format("ours and time == int(cache.stat().st_mtime)"), "of the source"),
        (FRESH.format("None"), "`return`"),
    ],
    "c_ldexp": [
        (LDEXP.format("function.restype = c_double"), "argtypes"),
        (LDEXP.format("function.argtypes = [c_double, c_int]"), "If you do not set"),
        (LDEXP.format(f"{DECLARED}; function.restype = float"), "Which type of `ctypes`"),
        (
            LDEXP.format("function.argtypes, function.restype = [c_float, c_int], c_double"),
            "expects a `double`",
        ),
        ("def c_ldexp():\n    return __import__('math').ldexp", "C function itself"),
        (
            LDEXP.format(
                "function.argtypes, function.restype = [c_double, c_int], ctypes.c_char_p"
            ),
            "`c_char_p`",
        ),
        (LDEXP.format(DECLARED).replace('"ldexp"', '"fabs"'), "Is this `ldexp`"),
    ],
}

RIGHT = {
    "globals_read": [
        GLOBALS.format("frozenset(i.argval for i in found if i.opname == 'LOAD_GLOBAL')"),
        GLOBALS.format(f"dict.fromkeys({READ}).keys()"),
    ],
    "to_instructions": [
        COMPILER.format("iter([*left, *right, *operation])"),
        COMPILER.format("tuple(map(list, left + right + operation))"),
        """
        def to_instructions(node):
            match node:
                case ast.BinOp(ast.Constant(), _, ast.Constant()):
                    yield "LOAD_CONST", eval(ast.unparse(node))
                case ast.BinOp(left, op, right):
                    yield from to_instructions(left)
                    yield from to_instructions(right)
                    yield "BINARY_OP", SYMBOLS[type(op)]
                case ast.Name(name):
                    yield "LOAD_FAST", name
                case _:
                    yield "LOAD_CONST", node.value
        """,
    ],
    "cache_is_fresh": [
        FRESH.format("ours and time == now.st_mtime // 1 and size == now.st_size"),
        FRESH.format(f"__import__('numpy').all([{MATCHES}])"),
    ],
    "c_ldexp": [
        LDEXP.format("function = ctypes.CFUNCTYPE(c_double, c_double, c_int)(('ldexp', libm))"),
        LDEXP.format(DECLARED),
    ],
}

EQUIVALENT = {
    "to_instructions": {
        "SYMBOLS = {ast.Add: '+', ast.Sub: '-', ast.Mult: '*'} => pass": (
            "The exercise's cell has already defined the same dict."
        )
    }
}
