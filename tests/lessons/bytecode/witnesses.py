"""Record generated functions, and compare with what Python says by other means.

This needs only the standard library, so any Python can run it: ``python witnesses.py [SEEDS]``.
"""

import dis
import inspect
import json
import linecache
import operator
import random
import re
import runpy
import sys
from contextlib import nullcontext, suppress
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).resolve().parents[3]
stepping = SimpleNamespace(
    **runpy.run_path(str(ROOT / "src/loaderlab/lessons/bytecode/stepping.py"))
)

EXPRESSIONS = [
    *("({} + {})", "({} - {})", "({} * {} % 97)", "(-{})", "int(not {})", "abs({})"),
    *("({} and {})", "({} or {})", "({} if {} else {})", "int({} < {} <= {})", "[{}, {}][1]"),
    *("max({}, {}, key=abs)", "max(*[{}, {}], **{{}})", "catches({})", "box.twice({})"),
    *("twice({})", "len(f'{{c!r:>4}}{{a}}')", "len(items[{} % 3 :])", "int({} in items)"),
    *("sum([k + {} for k in items[:2]])", "sum(a for a in [{}])", "len([a for a in ({}, {})])"),
    *("(lambda k=1: k + b)({})", "len(dict(z={}, y={}))", "({}).bit_length()"),
]
SIMPLE = [
    *("a = {}", "c = {}", "b += {}", "a, c = {}, {}", "items.append({})", "items[0] = {}"),
    *("box.value = {}", "a, *rest = [{}, {}]", "d = {{'z': {}, 'a': {}}}; del d", "assert {} != 5"),
    *("c = 6 // ({} % 4)", "a = {} if box.value is None else c"),
]
BLOCKS = [
    "if {e}:\n{b}",
    "if {e}:\n{b}\nelse:\n{b}",
    "if {e} == 3:\n    return {e}",
    "for i in range({e} % 3):\n{b}",
    "for i in iter((1, 2)):\n{b}\n    if {e}:\n        break\nelse:\n{b}",
    "for i in (k for k in (1, 2)):\n    if {e}:\n        continue\n{b}",
    "for i in range(2):" + "\n    c = (c + a * i - abs(b)) % 97" * 16,  # needs EXTENDED_ARG
    "n = 2\nwhile n > 0:\n    n -= 1\n    a = {e}",
    "try:\n{b}\nexcept (ZeroDivisionError, AssertionError) as error:\n{b}",
    "try:\n{b}\nfinally:\n    items.append({e})",
    "with suppress(ZeroDivisionError), nullcontext({e}) as c:\n{b}",
    "match [{e}, {e}]:\n    case [1, c]:\n        pass\n    case [int(a), _]:\n        pass",
]


class Box:
    value = None

    def twice(self, x):
        return 2 * x


def catches(x):
    """An exception that a called function catches must leave nothing on the caller's stack."""
    try:
        raise KeyError(x)
    except KeyError:
        return x


def expression(generator, depth=2):
    if not depth or generator.random() < 0.3:
        return generator.choice(["a", "b", "c", "0", "1", "3", "1000"])
    form = generator.choice(EXPRESSIONS)
    return form.format(*(expression(generator, depth - 1) for _ in range(3)))


def statements(generator, depth):
    def fill(found):
        if found[0] == "{e}":
            return expression(generator)
        return statements(generator, depth - 1)

    lines = []
    for _ in range(generator.randint(1, 3)):
        if depth and generator.random() < 0.6:
            lines += re.sub(r"\{[eb]\}", fill, generator.choice(BLOCKS)).splitlines()
        else:
            lines.append(generator.choice(SIMPLE).format(*(expression(generator) for _ in "ab")))
    return "\n".join(f"    {line}" for line in lines)


def generated(seed):
    """A function, and a function that makes fresh arguments for it."""
    generator = random.Random(seed)
    source = (
        f"def f(a, b, items, box):\n    c = 2\n{statements(generator, 2)}\n    return a, b, c\n"
    )
    name = f"generated-{seed}.py"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    namespace = {"catches": catches, "twice": Box().twice}
    namespace |= {"suppress": suppress, "nullcontext": nullcontext}
    exec(compile(source, name, "exec"), namespace)
    a, b = generator.randint(-3, 9), generator.randint(0, 4)
    return namespace["f"], lambda: (a, b, [4, 0, 7], Box())


def outcome(call, arguments):
    """What a caller can see: the result or the error with its line, and the changed arguments."""
    try:
        ended = call(*arguments)
    except (ZeroDivisionError, AssertionError) as error:
        lines = [f.lineno for f in inspect.getinnerframes(error.__traceback__) if f.function == "f"]
        ended = repr(error), lines
    return ended, arguments[2], arguments[3].value


def compare(seed):
    """Assert all that the witnesses know. Return the recording, if the call did not raise."""
    function, arguments = generated(seed)
    recordings = []

    def watched(*given):
        recordings.append(stepping.record(function, *given))
        if recordings[0].error:
            raise recordings.pop().error
        return recordings[0].result

    assert outcome(watched, arguments()) == outcome(function, arguments())
    if sys.version_info[:2] in ((3, 12), (3, 13)):
        compare_saved_depths(seed)
    if not recordings:
        return None
    [recording], real = recordings, list(dis.get_instructions(function))
    assert [found.name for found in recording.instructions] == [found.opname for found in real]
    assert "\n".join(recording.source) == inspect.getsource(function).rstrip()
    assert stepping.count_instructions(function, *arguments()) == len(recording.steps)
    first, last = recording.steps[0], recording.steps[-1]
    assert real[first.position - 1].opname == "RESUME" and first.stack == ()
    assert real[last.position].opname == "RETURN_CONST" or last.stack == (repr(recording.result),)
    for step, following in pairwise(recording.steps):
        compare_path_and_depth(function, real, recording, step, following)
        if not recording.instructions[following.position].is_handler:
            compare_values(real[step.position], step, following)
    return recording


def compare_path_and_depth(function, real, recording, step, following):
    found, arrived = real[step.position], real[following.position]
    if recording.instructions[following.position].is_handler:
        table = dis.Bytecode(function).exception_entries
        [entry] = [entry for entry in table if entry.start <= found.offset < entry.end]
        assert arrived.offset == entry.target
        assert len(following.stack) == entry.depth + entry.lasti + 1
        assert following.stack[-1].endswith("Error>")
        return
    jumped = following.position != step.position + 1
    change = dis.stack_effect(found.opcode, found.arg, jump=jumped)
    if jumped:
        assert found.opcode in dis.hasjrel
        target = next(i for i, each in enumerate(real) if each.offset == found.argval)
        assert recording.instructions[step.position].target == target
        skipped = real[target : following.position]
        names = [each.opname for each in skipped]
        assert following.position >= target and names in ([], ["END_FOR"], ["END_FOR", "POP_TOP"])
        change += sum(dis.stack_effect(each.opcode, each.arg) for each in skipped)
    if sys.version_info < (3, 12) and found.opname in ("PRECALL", "CALL"):
        # dis counts the arguments as popped by PRECALL. Really, the CALL after it pops them.
        change += found.arg if found.opname == "PRECALL" else -found.arg
    changes = {change}
    if found.opcode in dis.hasjrel and found.argval == arrived.offset:  # both paths can lead here
        changes.add(dis.stack_effect(found.opcode, found.arg, jump=True) if not jumped else change)
    assert len(following.stack) - len(step.stack) in changes, (found, step, following)


def compare_values(found, step, following):
    """Do the simple instructions again, on the text of the values."""
    before, after, name = step.stack, following.stack, found.opname
    if name in ("LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_FAST_CHECK"):
        assert after == (*before, dict(step.variables)[found.argval])
    elif name in ("LOAD_CONST", "LOAD_SMALL_INT") and isinstance(found.argval, int):
        assert after == (*before, repr(found.argval))
    elif name == "STORE_FAST":
        assert dict(following.variables).get(found.argval, "NULL") == before[-1]
    elif name == "BINARY_OP" and found.argrepr in ("+", "-", "*", "%", "//"):
        assert after == (*before[:-2], repr(eval(f"({before[-2]}) {found.argrepr} {before[-1]}")))
    elif name == "PUSH_NULL":
        assert after == (*before, "NULL")
    elif name in ("EXTENDED_ARG", "NOP", "JUMP_FORWARD", "JUMP_BACKWARD"):
        assert (after, following.variables) == (before, step.variables)


def compare_saved_depths(seed):
    """On 3.12 and 3.13 the stepper computes the depth. At a new line, the interpreter saves it."""
    function, arguments = generated(seed)
    code, monitoring, agreed = function.__code__, sys.monitoring, []
    depths = stepping._depths(code)

    def on_line(*_):
        frame = sys._getframe(1)
        agreed.append(stepping._read(frame, None) == stepping._read(frame, depths))

    monitoring.use_tool_id(3, "witness")
    try:
        monitoring.register_callback(3, monitoring.events.LINE, on_line)
        monitoring.set_local_events(3, code, monitoring.events.LINE)
        outcome(function, arguments())
    finally:
        monitoring.set_local_events(3, code, 0)
        monitoring.free_tool_id(3)
    assert agreed and all(agreed)


def compare_the_lessons_machine():
    """``evaluate``, as the notebook has it, against plain calls. Return how many."""
    notebook = json.loads(next(ROOT.glob("notebooks/07_*.ipynb")).read_bytes())
    sources = ("".join(cell["source"]) for cell in notebook["cells"])
    [cell] = [source for source in sources if "def evaluate(" in source]
    namespace = {"dis": dis, "operator": operator}
    exec(cell, namespace)
    texts = ["a + b", "a - b", "b - a * a", "(a - 1) * (b + 1000) / a", "2.5", "24 * 60", "a"]
    for text in texts:
        function = eval(f"lambda a, b: {text}")
        assert namespace["evaluate"](function, a=7, b=3) == function(7, 3), text
    return len(texts)


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 100
    recorded = sum(compare(seed) is not None for seed in range(seeds))
    compare_the_lessons_machine()
    print(f"{recorded} of {seeds} calls returned, and all agree")
