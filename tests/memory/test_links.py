"""Arrows are compared with real reference counts, and looking must change nothing."""

import collections
import dataclasses
import functools
import gc
import importlib.util
import sys
import types
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from loaderlab import memory
from loaderlab.memory import raw

needs_layout = pytest.mark.skipif(bool(raw.unknown_layout()), reason="needs a known layout")
Pair = collections.namedtuple("Pair", "first second")


class Thing:
    pass


class Slotted:
    __slots__ = ("__dict__", "slot")


@dataclasses.dataclass
class Defaults:
    first: object = None
    second: object = None


def with_attributes(thing, **attributes):
    for name, value in attributes.items():
        setattr(thing, name, value)
    return thing


def with_dict(thing):
    vars(thing)
    return thing


def subclass_of(value):
    return type("Sub", (type(value),), {})(value)


def object_array(a, b):
    array = np.empty((2, 2), dtype=object)
    array[0, 0], array[1, 0], array[1, 1] = a, a, b
    return array


def structured_array(a, b):
    array = np.zeros(2, dtype=[("number", "f4"), ("item", object)])
    array["item"][0], array["item"][1] = a, b
    return array


def paused(a, b):
    yield a, b


def sharing_a_dict(a, b):
    first, second = with_attributes(Thing(), x=a, y=b), Thing()
    second.__dict__ = vars(first)
    return [first, second]


HOLDERS = {
    "list": lambda a, b: [a, b, a],
    "tuple": lambda a, b: (a, b),
    "namedtuple": Pair,
    "set": lambda a, b: {a, b},
    "dict": lambda a, b: {a: b, "key": a},
    "ordered dict": lambda a, b: collections.OrderedDict({a: b, "key": a}),
    "default dict": lambda a, b: collections.defaultdict(lambda: a, key=b),
    "deque": lambda a, b: collections.deque([a, b]),
    "instance": lambda a, b: with_attributes(Thing(), x=a, y=b, größe=a),
    "instance with a dict": lambda a, b: with_dict(with_attributes(Thing(), x=a, y=b)),
    "instance and its dict": lambda a, b: [t := with_attributes(Thing(), x=a, y=b), vars(t)],
    "shared dict": sharing_a_dict,
    "dataclass": Defaults,
    "slots": lambda a, b: with_attributes(Slotted(), slot=a, x=a, y=b),
    "slots and a dict": lambda a, b: with_dict(with_attributes(Slotted(), slot=a, x=a, y=b)),
    "slots and a held dict": lambda a, b: [t := with_attributes(Slotted(), slot=a, x=a), vars(t)],
    "namespace": lambda a, b: types.SimpleNamespace(x=a, y=b),
    "list subclass": lambda a, b: with_attributes(subclass_of([a, b]), x=a),
    "tuple subclass": lambda a, b: with_attributes(subclass_of((a, b)), x=a),
    "int subclass": lambda a, b: with_attributes(subclass_of(-(2**70)), x=a),
    "str subclass": lambda a, b: with_attributes(subclass_of("text"), x=a),
    "bytes subclass": lambda a, b: with_attributes(subclass_of(b"bytes"), x=a),
    "closure": lambda a, b: lambda: (a, b),
    "defaults": lambda a, b: with_attributes(lambda x=a, *, y=b: None, x=a),
    "method": lambda a, b: types.MethodType(lambda self: b, a),
    "built-in method": lambda a, b: [a, b].append,
    "partial": lambda a, b: functools.partial(print, a, file=b),
    "generator": paused,
    "iterator": lambda a, b: iter([a, b]),
    "slice": slice,
    "exception": lambda a, b: with_attributes(ValueError(a), x=b),
    "weak": lambda a, b: [weakref.ref(a), weakref.proxy(b)],
    "object array": object_array,
    "view of an object array": lambda a, b: object_array(a, b)[1:],
    "structured array": structured_array,
    "row of a structured array": lambda a, b: structured_array(a, b)[0],
    "tensor": lambda a, b: with_attributes(torch.ones(2), x=a, y=b),
}


def assert_arrows_match_counts(kinds_and_targets):
    targets = [Thing() for _ in range(3)]
    before = [sys.getrefcount(targets[i]) for i in range(3)]
    holders = [HOLDERS[kind](targets[a], targets[b]) for kind, a, b in kinds_and_targets]
    rises = [sys.getrefcount(targets[i]) - before[i] for i in range(3)]
    space = {"holders": holders} | {f"target{i}": targets[i] for i in range(3)}
    graph = memory.reference_graph(*space, namespace=space, objects=200, fan_out=20)
    arriving = collections.Counter(e.target for e in graph.edges if e.kind == "counted")
    assert [arriving[1 + i] - 1 for i in range(3)] == rises  # one arrow comes from the name
    for position, node in enumerate(graph.nodes):
        assert node.count is None or arriving[position] <= node.count, node


@pytest.mark.parametrize("kind", HOLDERS)
def test_a_holder_has_one_arrow_for_each_reference_that_it_adds(kind):
    assert_arrows_match_counts([(kind, 0, 1)])


@given(
    st.lists(
        st.tuples(st.sampled_from(list(HOLDERS)), st.integers(0, 2), st.integers(0, 2)), max_size=6
    )
)
def test_the_arrows_of_any_mixture_match_the_rise_in_counts(kinds_and_targets):
    assert_arrows_match_counts(kinds_and_targets)


@needs_layout
@pytest.mark.parametrize("kind", HOLDERS)
def test_looking_creates_no_dict_and_leaves_no_reference(kind):
    def state():
        inside = [(id(part), sys.getrefcount(part)) for part in (holder, a, b)]
        return inside, list(map(id, gc.get_referents(holder))), sys.getsizeof(holder)

    a, b = Thing(), Thing()
    holder = HOLDERS[kind](a, b)
    before = state()
    memory.reference_graph("holder", namespace={"holder": holder}).picture()
    memory.object_bytes(holder).picture()
    assert state() == before


@pytest.mark.parametrize(
    ("base", "arguments"),
    [
        (object, ()),
        (list, ([1],)),
        (dict, ({1: 2},)),
        (tuple, ([1],)),
        (str, ("text",)),
        (bytes, (b"text",)),
        (int, (5,)),
        (float, (1.5,)),
        (np.ndarray, (2, object)),
        (torch.Tensor, (2,)),
    ],
)
def test_looking_runs_none_of_an_objects_code(base, arguments):
    calls = []
    methods = "repr str len iter getitem getattribute sizeof bool eq hash radd array_finalize"
    spies = {f"__{name}__": lambda *_, name=name: calls.append(name) for name in methods.split()}
    spies |= {name: property(lambda _, name=name: calls.append(name)) for name in ("shape", "base")}
    spies["__torch_function__"] = classmethod(lambda *_, **__: calls.append("torch"))
    thing = type("Spy", (base,), spies)(*arguments)
    space = {"things": [thing]}
    if type(thing).__weakrefoffset__:
        space["proxy"] = weakref.proxy(thing)
    calls.clear()
    graph = memory.reference_graph(*space, namespace=space)
    memory.object_bytes(thing), memory.list_capacity([thing]), memory.pool_blocks(thing)
    assert calls == []
    assert sum(node.label.startswith("Spy") for node in graph.nodes) == 1


def test_looking_does_not_import_a_lazy_module(capsys):
    spec = importlib.util.find_spec("this")  # this module prints when it is imported
    module = importlib.util.module_from_spec(spec)
    importlib.util.LazyLoader(spec.loader).exec_module(module)
    graph = memory.reference_graph("module")
    memory.object_bytes(module)
    assert graph["module"].label == "_LazyModule this" and capsys.readouterr().out == ""


def test_each_instance_shows_only_its_own_attributes():
    class Lazy:
        shared = ()

        @functools.cached_property
        def table(self):
            return []

    used, fresh = with_attributes(Lazy(), shared=[], first=[]), with_attributes(Lazy(), 둘째=[])
    assert used.table == []
    graph = memory.reference_graph("used", "fresh")
    names = [{edge.label for edge in graph.edges if edge.source == i} for i in (0, 1)]
    assert names == [{".shared", ".first", ".table"}, {".둘째"}]
    assert list(vars(fresh)) == ["둘째"]


def test_attributes_keep_their_names_where_the_layout_is_unknown(monkeypatch):
    monkeypatch.setattr(sys, "byteorder", "big")
    space = {"thing": with_attributes(Slotted(), slot=[], x=[])}
    graph = memory.reference_graph("thing", namespace=space)
    assert {edge.label for edge in graph.edges} == {"thing", ".slot", ".x"}
