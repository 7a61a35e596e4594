import base64
import datetime
import gc
import re
import sys
import weakref
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from loaderlab import memory


class Thing:
    pass


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def svg_of(graph):
    source = re.search(r'base64,([^"]*)', graph.picture().html)[1]
    return ElementTree.fromstring(base64.b64decode(source))


def test_local_names_are_counted_once_and_not_kept():
    a = b = Thing()
    hidden = [a]
    graph = memory.reference_graph("a", "b")
    assert graph["a"] is graph["b"]
    assert (graph["a"].count, graph["a"].elsewhere) == (3, 1)
    watch = weakref.ref(a)
    del a, b, hidden
    assert watch() is None


def test_a_cycle_is_garbage_only_when_nothing_else_holds_it(no_collector):
    space = {"a": Thing()}
    space["a"].other = Thing()
    space["a"].other.other = space["a"]
    space["watch"] = weakref.ref(space["a"])
    held = memory.reference_graph("watch", namespace=space)
    del space["a"]
    lost = memory.reference_graph("watch", namespace=space)
    assert [(n.in_cycle, n.is_garbage) for n in held.nodes[1:]] == [(True, False)] * 2
    assert [(n.count, n.is_garbage) for n in lost.nodes[1:]] == [(1, True)] * 2
    gc.collect()
    assert memory.reference_graph("watch", namespace=space)["watch"].label == "dead weak reference"


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=12), st.integers(0, 5))
def test_garbage_is_what_the_real_collector_frees(arrows, root):
    gc.disable()
    try:
        things = [Thing() for _ in range(6)]
        for i, (source, target) in enumerate(arrows):
            setattr(things[source], f"to{i}", things[target])
        space = {f"w{i}": weakref.ref(things[i]) for i in range(6)} | {"root": things[root]}
        things.clear()
        graph = memory.reference_graph(*space, namespace=space, fan_out=12)
        alive = sum(space[f"w{i}"]() is not None for i in range(6))
        gc.collect(0)
        freed = alive - sum(space[f"w{i}"]() is not None for i in range(6))
    finally:
        gc.enable()
    assert sum(node.is_garbage for node in graph.nodes) == freed
    assert all(node.elsewhere == 0 for node in graph.nodes)
    assert len(svg_of(graph).findall("{*}circle")) == len(graph.edges)


def test_closures_slots_and_methods_are_followed_without_running_properties():
    class Model:
        __slots__ = ("empty", "hook")

        @property
        def __dict__(self):
            raise AssertionError

        def step(self):
            pass

    def make():
        model = Model()
        model.hook = [model.step, lambda: model]
        return model

    graph = memory.reference_graph("model", namespace={"model": make()})
    in_cycle = {edge.label for edge in graph.edges if edge.in_cycle}
    assert in_cycle == {".hook", "[0]", "[1]", ".__self__", "model", "contents"}


def test_wide_and_deep_structures_are_cut():
    chain = []
    for _ in range(5000):
        chain = [chain]
    space = {"chain": chain, "wide": [[] for _ in range(100_000)], "module": sys}
    graph = memory.reference_graph(*space, namespace=space)
    assert len(graph.nodes) == 24
    assert graph["wide"].is_cut and graph.nodes[-1].is_cut and not graph["module"].is_cut
    assert "not drawn" in repr(graph)


def test_labels_stay_text_in_the_svg():
    odd = type("</text><a>\1", (), {})()
    graph = memory.reference_graph("<b>", namespace={"<b>": {"&": odd}})
    words = [text.text.strip() for text in svg_of(graph).findall("{*}text")]
    assert {"<b>", "['&']", "</text><a>"} <= set(words)
    assert "<a>" not in graph.picture().html


def test_long_names_can_be_told_apart():
    names = ["train_samples", "train_sampler", "x" * 30 + "1" + "x" * 30, "x" * 30 + "2" + "x" * 30]
    thing = Thing()
    for name in names:
        setattr(thing, name, f"datasets/imagenet/train/n01440764/{name[-1]}.jpg")
    space = dict.fromkeys(names, thing) | {"d": {f"annotations_of_split_{i}": [] for i in (1, 2)}}
    svg = svg_of(memory.reference_graph(*space, namespace=space))
    words = [text.text for text in svg.findall("{*}text")]
    keys = [f"['annotations_of_split_{i}']" for i in (1, 2)]
    assert {*names, *(f".{name}" for name in names), *keys} <= set(words)
    assert len({word for word in words if word.endswith(".jpg'")}) == 3
    assert int(svg.findall("{*}rect")[1].get("width")) > 7.2 * len(names[-1])


def arrows(graph):
    return [(edge.label, edge.target, edge.kind) for edge in graph.edges if edge.source is not None]


def test_a_dict_of_attributes_is_drawn_apart_only_when_something_else_holds_it():
    space = {"thing": Thing()}
    space["thing"].items = []
    space["d"] = vars(space["thing"])
    graph = memory.reference_graph("thing", "d", namespace=space)
    assert arrows(graph) == [(".__dict__", 1, "counted"), ("['items']", 2, "counted")]
    assert [node.count for node in graph.nodes] == [1, 2, 1]
    del space["d"]
    assert arrows(memory.reference_graph("thing", namespace=space)) == [(".items", 1, "counted")]


@pytest.mark.parametrize("make", [Thing, lambda: lambda: 0, lambda: np.zeros(2), lambda: {1}])
def test_a_proxy_has_a_weak_arrow_until_its_target_is_freed(make):
    space = {"target": make()}
    space["proxy"] = weakref.proxy(space["target"])
    graph = memory.reference_graph("target", "proxy", namespace=space)
    assert ("weakly", 0, "weak") in arrows(graph)
    assert (graph["proxy"].label, graph["target"].count) == ("weak proxy", 1)
    del space["target"]
    assert memory.reference_graph("proxy", namespace=space)["proxy"].label == "dead weak proxy"


def test_the_items_of_an_array_are_held_by_its_owner_and_not_by_a_view():
    space = {"view": np.array([[set(), None]], dtype=object)[:, :1]}
    graph = memory.reference_graph("view", namespace=space)
    assert [(e.source, e.label) for e in graph.edges[1:]] == [
        (0, ".base"),
        (1, "[0, 0]"),
        (1, "[0, 1]"),
    ]


def test_a_cycle_through_an_array_is_said_to_stay(no_collector):
    thing = Thing()
    thing.array = np.array([thing], dtype=object)
    space = {"watch": weakref.ref(thing)}
    del thing
    gc.collect()
    graph = memory.reference_graph("watch", namespace=space)
    assert [node.is_garbage for node in graph.nodes] == [False, True, True]
    assert "never frees a cycle" in repr(graph)
    del space["watch"]().array


@pytest.mark.filterwarnings("error")
def test_torch_holds_bases_and_gradients_in_cpp():
    space = {"base": torch.ones(4), "weight": torch.ones(2, requires_grad=True)}
    space |= {"left": space["base"][:2], "right": space["base"][2:]}
    space["weight"].sum().backward()
    space["result"] = torch.ones(2, requires_grad=True) * 2
    graph = memory.reference_graph(*space, namespace=space)
    assert arrows(graph) == [(".grad", 5, "torch"), ("._base", 0, "torch"), ("._base", 0, "torch")]
    assert all(node.elsewhere == 0 and not node.is_garbage for node in graph.nodes)
    assert "dotted arrow" in repr(graph)
    watch = weakref.ref(space.pop("base"))
    assert watch() is not None
    space.clear()
    assert watch() is None


@pytest.mark.parametrize(
    ("thing", "words"),
    [
        (torch.ones(2), "storage and autograd graph are not drawn"),
        (torch.ones(2, 2).to_sparse(), "storage"),
        (torch.ones(2, device="meta"), "storage"),
        (sys, "modules"),
        (Thing, "classes"),
        (svg_of, "global names"),
        (datetime.datetime.now(datetime.UTC), "all that this datetime may hold"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_cannot_be_seen_is_said(thing, words):
    assert words in repr(memory.reference_graph("thing", namespace={"thing": thing}))


def test_plain_objects_need_no_note():
    space = {"things": [Thing(), object(), 1.5, "text", np.zeros(2), {}]}
    assert not any(node.note for node in memory.reference_graph("things", namespace=space).nodes)


def test_a_small_integer_has_a_believable_count():
    count = memory.reference_graph("five", namespace={"five": 5})["five"].count
    assert count is None if sys.version_info >= (3, 12) else 0 < count < 1_000_000


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="as strings"):
        memory.reference_graph([1])
    with pytest.raises(NameError, match="'nowhere'"):
        memory.reference_graph("nowhere")
    with pytest.raises(ValueError, match="to 200"):
        memory.reference_graph("sys", objects=201)
