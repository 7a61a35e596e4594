GLOBALS = "def globals_read(function):\n    found = [*dis.Bytecode(function)]\n    return {}"
READ = "{i.argval for i in found if i.opname == 'LOAD_GLOBAL'}"
RELABEL = "def relabel_mask(mask, classes):\n    {}"
TABLE = "table = torch.tensor([classes.get(n, 255) for n in range(256)]); "
EACH_CLASS = """
def relabel_mask(mask, classes):
    result = {}
    for old, new in classes.items():
        result[{} == old] = new
    return result
"""
UNKNOWN_IS_255 = "mask.long().where(torch.isin(mask.long(), torch.tensor([*classes])), 255)"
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
    "relabel_mask": [
        (RELABEL.format("return mask.long().apply_(lambda n: classes.get(n, 255))"), "at once"),
        (RELABEL.format(f"{TABLE}return torch.stack([table[r.long()] for r in mask])"), "at once"),
        (RELABEL.format(f"{TABLE}return table[mask]"), "mask of true and false"),
        (RELABEL.format(f"{TABLE}return table[mask.long()].byte()"), "torch.int64"),
        (RELABEL.format(f"{TABLE}return table.byte()[mask.long()].long()"), "can be larger"),
        (RELABEL.format(f"{TABLE}new = table[mask.long()]; mask[:] = new; return new"), "itself"),
        (EACH_CLASS.format("mask.long()", "mask"), "becomes 255"),
        (EACH_CLASS.format(UNKNOWN_IS_255, "result"), "changed again"),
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
        (FRESH.format("cache.stat().st_mtime >= now.st_mtime"), "Older is different too"),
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
    "relabel_mask": [
        EACH_CLASS.format("torch.full(mask.shape, 255)", "mask.long()"),
        RELABEL.format(f"{TABLE}return torch.from_numpy(table.numpy()[mask.numpy()])"),
        RELABEL.format(
            "ids, places = mask.unique(return_inverse=True); "
            "return torch.tensor([classes.get(n, 255) for n in ids.tolist()])[places]"
        ),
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

TABLE_OF = "table = torch.tensor([classes.get(n, 255) for n in range(%d)])"
EQUIVALENT = {
    "relabel_mask": {f"{TABLE_OF % 256} => {TABLE_OF % 257}": "No byte reads the extra entry."}
}
