"""Copy the broken and healthy cases, with other names for their attributes, methods and fields."""

import ast
import random
import string
from pathlib import Path

TESTS = Path(__file__).parents[1]
# A library gives these their meaning.
FACTS = {"set_epoch", "state_dict", "load_state_dict", "pin_memory", "attention_mask", "labels"}
FACTS |= {"num_workers", "multiprocessing_context"}
FACTS |= {path.stem for path in TESTS.glob("support/diagnosis_cases/*.py")}  # imported by name
KEPT = {"DataLoader", "DistributedSampler", "Case"}  # these classes and their subclasses
# The cases use these on their own objects and on a library's. So they change only after ``OWN``.
OWN = {"self", "data"}
BOTH = {"shuffle", "seed", "rank", "epoch", "open", "load", "count", "id", "name", "log", "size"}
BOTH |= {"dataset", "sampler", "path", "cache", "time", "read", "value", "stop", "start"}
KEYWORDS_BECOME_NAMES = {"Steps", "Holder", "SimpleNamespace", "UserDict", "update", "dict"}
# A new name holds one of these, so that a rule that looks for a word would also be misled.
WORDS = ("label", "len", "weight", "drop_last", "world_size", "class", "set_epoch", "q", "q", "q")


def _word(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _definitions(tree):
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ctx=ast.Store()):
                yield node.attr
            case ast.ClassDef():
                yield from (_word(target) or target.name for target in _members(node))
            case ast.Dict():
                yield from (key.value for key in node.keys if isinstance(key, ast.Constant))
            case ast.Call() if _word(node.func) in KEYWORDS_BECOME_NAMES:
                yield from (keyword.arg for keyword in node.keywords)


def _members(definition):
    for node in definition.body:
        match node:
            case ast.FunctionDef():
                yield node
            case ast.Assign(targets=[ast.Name() as target]) | ast.AnnAssign(target=target):
                yield target


def _rename(tree, new):
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    inherited = [one for one in classes if KEPT & {one.name, *map(_word, one.bases)}]
    kept = {node for one in inherited for node in ast.walk(one)}
    for member in (member for one in classes if one not in kept for member in _members(one)):
        field = "id" if isinstance(member, ast.Name) else "name"
        setattr(member, field, new.get(getattr(member, field), getattr(member, field)))
    for node in ast.walk(tree):
        match node:
            case ast.Attribute() if node not in kept:
                if _word(node.value) in OWN or node.attr not in BOTH:
                    node.attr = new.get(node.attr, node.attr)
            case ast.Constant(value=str()):
                node.value = new.get(node.value, node.value)
            case ast.Call() if _word(node.func) in KEYWORDS_BECOME_NAMES:
                for keyword in node.keywords:
                    keyword.arg = new.get(keyword.arg, keyword.arg)


def write_renamed(folder, seed):
    """Each module or package gets the prefix ``renamed_``."""
    places = {
        path: folder / "renamed_diagnosis_cases" / path.name
        for path in TESTS.glob("support/diagnosis_cases/*.py")
    }
    places |= {p: folder / f"renamed_{p.name}" for p in TESTS.glob("*_faults/[a-z]*.py")}
    sources = {path: path.read_text(encoding="utf-8") for path in places}
    trees = {
        path: ast.parse(source.replace("from diagnosis_cases", "from renamed_diagnosis_cases"))
        for path, source in sources.items()
    }
    names = {name for tree in trees.values() for name in _definitions(tree) if type(name) is str}
    rng = random.Random(seed)
    new = {
        name: f"{rng.choice(WORDS)}_{''.join(rng.choices(string.ascii_lowercase, k=6))}"
        for name in sorted(names - FACTS)
        if name.isidentifier() and not name.startswith("__")
    }
    for path, tree in trees.items():
        _rename(tree, new)
        places[path].parent.mkdir(exist_ok=True)
        places[path].write_text(ast.unparse(tree), encoding="utf-8")
