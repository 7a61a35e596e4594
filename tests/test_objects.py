"""The walker that the memory pictures and the diagnosis share."""

import collections
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderlab import objects


class Plain:
    shared = "the class's"


def refuse(*_):
    raise RuntimeError("The object's own code was run.")


def children(name, thing):
    return [(f"{name}[{key}]", item) for key, item in objects.items(thing)]


def test_is_a_goes_by_the_real_type():
    class Pretender:
        __class__ = list

    target = Plain()
    assert isinstance(Pretender(), list) and not objects.is_a(Pretender(), list)
    assert not objects.is_a(weakref.proxy(target), Plain)
    assert objects.is_a(True, (str, int))


def test_namespace_is_the_objects_own_dict_or_none():
    thing = Plain()
    assert objects.namespace(thing) is vars(thing)
    assert objects.namespace(Plain)["shared"] == "the class's"
    assert objects.namespace(collections) is vars(collections)
    assert [objects.namespace(value) for value in (1, [], None, object())] == [None] * 4


def test_attributes_are_the_stored_ones_and_the_filled_slots():
    class Base:
        __slots__ = ("__private", "empty", "inherited")

    class Child(Base, Plain):
        computed = property(refuse)

    thing = Child()
    thing.inherited, thing._Base__private, thing.own = 1, 2, 3
    assert objects.attributes(thing) == {"inherited": 1, "_Base__private": 2, "own": 3}
    objects.attributes(thing).clear()
    assert thing.own == 3


def test_attributes_runs_none_of_the_objects_code():
    class Guarded(Plain):
        __getattribute__ = __getattr__ = refuse
        __dict__ = property(refuse)

    thing = Guarded()
    thing.x = 1
    assert objects.attributes(thing) == {"x": 1}


@pytest.mark.parametrize("base", objects.CONTAINERS)
def test_items_asks_the_built_in_type(base):
    methods = dict.fromkeys(["__iter__", "__len__", "__getitem__", "items"], refuse)
    thing = type("Guarded", (base,), methods)({0: "a"} if base is dict else ["a"])
    assert list(objects.items(thing)) == [(0, "a")]


def test_items_does_not_use_up_an_iterator_or_enter_text():
    numbers = iter([1, 2])
    assert list(objects.items(numbers)) == list(objects.items("text")) == []
    assert list(numbers) == [1, 2]


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7))), st.integers(0, 9))
def test_walk_gives_each_object_once_and_by_a_shortest_path(arrows, limit):
    lists = [[] for _ in range(8)]
    distances = {0: 0}
    for source, target in arrows:
        lists[source].append(lists[target])
    for step in range(8):
        reached = [target for source, target in arrows if distances.get(source) == step]
        distances = dict.fromkeys(reached, step + 1) | distances

    found = list(objects.walk([("root", lists[0])], children, limit=limit))

    by_id = {id(lists[i]): distance for i, distance in distances.items()}
    assert len({id(thing) for _, thing in found}) == len(found)
    assert [by_id[id(thing)] for _, thing in found] == sorted(by_id.values())[:limit]
    assert all(path.count("[") == by_id[id(thing)] for path, thing in found)


def test_values_come_each_time_and_do_not_count_towards_the_limit():
    found = objects.walk([("a", [5, 5, (6,), [], []])], children, limit=2, values=(int, tuple))
    assert [path for path, _ in found] == ["a", "a[0]", "a[1]", "a[2]", "a[3]"]


def test_objects_made_during_the_walk_are_not_mistaken_for_one_another():
    found = objects.walk([("a", [])], lambda name, _: [(name, [])], limit=5000)
    assert sum(1 for _ in found) == 5000


def test_a_compiled_class_may_leave_its_dict_unset():
    class Slotted:
        __slots__ = ("unset",)

    compiled = type("Compiled", (Slotted,), {"__slots__": (), "__dict__": Slotted.unset})
    assert objects.attributes(compiled()) == {}
