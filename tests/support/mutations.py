"""Small wrong versions of a piece of code: each has one operator, constant or part changed."""

import ast
import copy
import difflib

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add, ast.FloorDiv],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Mult, ast.Div],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.LShift: [ast.RShift],
    ast.RShift: [ast.LShift],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
NAMES = {"min": "max", "max": "min", "any": "all", "all": "any"}
KEPT = (ast.Import, ast.ImportFrom, ast.Pass)  # to drop an import proves nothing about a checker


def mutants(source):
    """Map a one-line account of each change to the changed source.

    >>> list(mutants("f(a + 1)"))  # doctest: +NORMALIZE_WHITESPACE
    ['f(a + 1) => pass', 'f(a + 1) => f()', 'f(a + 1) => f(a - 1)', 'f(a + 1) => f(a)',
     'f(a + 1) => f(1)', 'f(a + 1) => f(a + 2)', 'f(a + 1) => f(a + 0)']
    """
    magic = "%%importable\n" if source.startswith("%%importable\n") else ""
    tree = ast.parse(source.removeprefix(magic))
    original, found = ast.unparse(tree), {}
    for number, node in enumerate(ast.walk(tree)):
        for replacement in _replacements(node):
            changed = copy.deepcopy(tree)
            target = list(ast.walk(changed))[number]
            code = ast.unparse(_Replace(target, replacement).visit(changed))
            if code != original and magic + code not in found.values() and _compiles(code):
                account = _account(original, code)
                while account in found:  # the same change, on a line that occurs twice
                    account += " (again)"
                found[account] = magic + code
    return found


def _replacements(node):
    def changed(**fields):
        new = copy.copy(node)
        vars(new).update(fields)
        return new

    def without(name):
        items = getattr(node, name)
        return [changed(**{name: items[:i] + items[i + 1 :]}) for i in range(len(items))]

    if isinstance(node, ast.stmt) and not isinstance(node, KEPT):
        yield ast.Pass()
    if isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
        yield from (changed(op=op()) for op in OPERATORS.get(type(node.op), ()))
    match node:
        case ast.BinOp():
            yield from (node.left, node.right)
        case ast.BoolOp():
            yield from without("values")
        case ast.UnaryOp():
            yield node.operand
        case ast.Compare():
            for i, old in enumerate(node.ops):
                for op in OPERATORS[type(old)]:
                    yield changed(ops=[*node.ops[:i], op(), *node.ops[i + 1 :]])
        case ast.Constant(value=bool()):
            yield ast.Constant(not node.value)
        case ast.Constant(value=int()):
            yield from (ast.Constant(node.value + 1), ast.Constant(node.value - 1))
        case ast.Constant(value=float()):
            yield from (ast.Constant(node.value * 1.5 + 0.1), ast.Constant(node.value / 2))
        case ast.Constant(value=str() | bytes()):
            yield ast.Constant(node.value + ("x" if isinstance(node.value, str) else b"x"))
        case ast.Name(id=name) if name in NAMES:
            yield changed(id=NAMES[name])
        case ast.Call():
            yield from (*without("args"), *without("keywords"))
            if isinstance(node.func, ast.Attribute):
                yield node.func.value  # x.clone() becomes x
        case ast.Slice():
            yield from (changed(**{n: None}) for n in ("lower", "upper", "step") if vars(node)[n])
        case ast.IfExp():
            yield from (node.body, node.orelse)
        case ast.If():
            yield changed(test=ast.Constant(True))
        case ast.While():
            yield ast.If(node.test, node.body, [])
        case ast.With():
            yield ast.If(ast.Constant(True), node.body, [])
        case ast.comprehension():
            yield from without("ifs")


class _Replace(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        return self.new if node is self.old else self.generic_visit(node)


def _compiles(code):
    try:
        compile(code, "<mutant>", "exec")
    except SyntaxError:
        return False
    return True


def _account(original, mutant):
    lines = list(difflib.ndiff(original.splitlines(), mutant.splitlines()))
    old, new = ([line[2:].strip() for line in lines if line[0] == sign] for sign in "-+")
    return f"{old[0] if old else ''} => {new[0] if new else ''}"
