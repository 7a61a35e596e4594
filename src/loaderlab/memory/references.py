"""The graph of names, objects and references, with counts and cycles."""

import inspect
import sys
from collections import ChainMap, Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

from loaderlab.memory.arrays import counted_for_torch
from loaderlab.memory.labels import ATOMS, label
from loaderlab.memory.links import Kind, Link, links, what_is_unseen
from loaderlab.memory.raw import references_in
from loaderlab.memory.records import Record
from loaderlab.objects import Named, walk

MAX_OBJECTS = 200


@dataclass(frozen=True)
class Node:
    """An object. ``count`` is the program's references to it, or None if it is immortal."""

    label: str
    count: int | None
    elsewhere: int  # how many of those references are not in the graph
    is_value: bool  # a number, string or the like, which Python may share
    in_cycle: bool
    is_garbage: bool  # only a cycle keeps it alive
    is_cut: bool  # it holds more references than the graph shows
    note: str  # what cannot be seen in it, if anything


@dataclass(frozen=True)
class Edge:
    """A reference between two positions in ``nodes``. The source of a name is None.

    A "weak" one keeps nothing alive. A "torch" one does, but it is kept in C++, and all of those
    together add at most one to the count of their target.
    """

    source: int | None
    target: int
    label: str
    kind: Kind = "counted"
    in_cycle: bool = False


@dataclass(frozen=True, repr=False)
class ReferenceGraph(Record):
    nodes: tuple[Node, ...] = ()
    edges: tuple[Edge, ...] = ()

    def __getitem__(self, name: str) -> Node:
        for edge in self.edges:
            if edge.source is None and edge.label == name:
                return self.nodes[edge.target]
        raise KeyError(self.unavailable or name)


def reference_graph(
    *names: str, namespace: Mapping[str, Any] | None = None, objects: int = 24, fan_out: int = 6
) -> ReferenceGraph:
    """Follow the variables called ``names``, in the caller's scope or else in ``namespace``.

    Names are passed as strings because passing the objects would change their counts. The graph
    stops at ``objects`` objects, and at ``fan_out`` references from each.

    >>> a = b = [[]]
    >>> graph = reference_graph("a", "b")
    >>> [(node.label, node.count) for node in graph.nodes]
    [('list of 1', 2), ('list of 0', 1)]
    """
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError('Give the names of variables as strings: reference_graph("a", "b").')
    names = tuple(dict.fromkeys(names))
    if not (len(names) <= objects <= MAX_OBJECTS and 1 <= fan_out <= MAX_OBJECTS):
        raise ValueError(
            f"objects must be from {len(names)} (one a name) to {MAX_OBJECTS}, and fan_out from 1 "
            f"to {MAX_OBJECTS}; got {objects} and {fan_out}."
        )
    if sys.implementation.name != "cpython":
        return ReferenceGraph(unavailable="only CPython keeps reference counts.")
    found, edges, cut = _walk(_look_up(names, namespace), objects, fan_out)
    counts = _counts(found)
    return _build_graph(found, counts, edges, cut)


def _look_up(names: Iterable[str], namespace: Mapping[str, Any] | None) -> dict[str, Any]:
    caller = sys._getframe(2)
    scope = ChainMap(caller.f_locals, caller.f_globals) if namespace is None else namespace
    try:
        if missing := [name for name in names if name not in scope]:
            raise NameError(f"reference_graph found no variable named {missing[0]!r}.")
        return {name: scope[name] for name in names}
    finally:
        # Before 3.13, f_locals is a copy that stays with the function and adds to every count.
        is_function = caller.f_code.co_flags & inspect.CO_OPTIMIZED
        if namespace is None and is_function and sys.version_info < (3, 13):
            caller.f_locals.clear()


def _walk(
    bound: dict[str, Any], limit: int, fan_out: int
) -> tuple[list[Any], list[Edge], set[int]]:
    """Breadth first, so that the limit drops what lies furthest from the names."""
    held: list[list[Link]] = []  # by each object found; one more than is shown, if it has more

    def children(_: str, thing: Any) -> list[Named]:
        held.append(list(islice(links(thing), fan_out + 1)))
        return [(link.name, link.target) for link in held[-1][:fan_out]]

    found = [thing for _, thing in walk(bound.items(), children, limit=limit)]
    positions = {id(thing): i for i, thing in enumerate(found)}
    edges = [Edge(None, positions[id(target)], name) for name, target in bound.items()]
    cut = {source for source, its_links in enumerate(held) if len(its_links) > fan_out}
    for source, its_links in enumerate(held):
        for name, target, kind in its_links[:fan_out]:
            if id(target) in positions:
                edges.append(Edge(source, positions[id(target)], name, kind))
            else:
                cut.add(source)
    return found, edges, cut


def _counts(found: list[Any]) -> list[int | None]:
    """Each object's count without our own references, which are measured on a new object."""
    found.append(object())
    raw = [sys.getrefcount(found[i]) for i in range(len(found))]
    found.pop()
    ours = raw.pop()
    return [references_in(count - ours) for count in raw]


def _build_graph(
    found: list[Any], counts: list[int | None], edges: list[Edge], cut: set[int]
) -> ReferenceGraph:
    arriving = Counter(edge.target for edge in edges if edge.kind == "counted")
    in_torch = {edge.target for edge in edges if edge.kind == "torch"}
    arriving.update({i: counted_for_torch() for i in in_torch})
    elsewhere = [max((count or 0) - arriving[i], 0) for i, count in enumerate(counts)]
    reach = _reachable(edges, len(found))
    # The collector's own reasoning: a count that the graph does not explain comes from outside.
    outside = {i for i, count in enumerate(counts) if count is None or elsewhere[i]}
    # The count of a tensor does not tell how many others hold it in C++.
    alive = reach[None].union(*({i} | reach[i] for i in outside | in_torch))
    nodes = (
        Node(
            label(thing),
            counts[i],
            elsewhere[i],
            is_value=type(thing) in ATOMS,
            in_cycle=i in reach[i],
            is_garbage=i not in alive,
            is_cut=i in cut,
            note=what_is_unseen(thing),
        )
        for i, thing in enumerate(found)
    )
    marked = (replace(e, in_cycle=e.kind != "weak" and e.source in reach[e.target]) for e in edges)
    return ReferenceGraph(tuple(nodes), tuple(marked))


def _reachable(edges: list[Edge], count: int) -> dict[int | None, set[int]]:
    """What each object keeps alive, in any number of steps. The key None stands for the names."""
    strong = [edge for edge in edges if edge.kind != "weak"]
    reach = {i: {edge.target for edge in strong if edge.source == i} for i in (None, *range(count))}
    for middle, targets in product(range(count), reach.values()):  # Warshall's algorithm
        if middle in targets:
            targets |= reach[middle]
    return reach
