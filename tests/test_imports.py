"""Imports point one way: from the commands down to the plumbing, and never in a cycle."""

import ast
from graphlib import TopologicalSorter

import pytest
from lesson_files import LESSONS, ROOT, folder_of

from loaderlab.course import authoring

SOURCE = ROOT / "src"
LAYERS = [  # a package imports only from later rows; docs/development.md has the same map
    {"__main__"},
    {"cli"},
    {"commands"},
    {"lessons"},
    {"course"},
    {"watching", "tuning", "diagnosis"},
    {"findings"},
    {"tracing"},
    {"recording"},
    {"sandbox"},
    {"inspecting"},
    {"observing"},
    {"tensors", "memory", "shards"},
    {"draw"},
    {"files", "lesson_links", "objects", "resources", "text"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
LAZY_NAMES = {"diagnose": "diagnosis", "trace": "tracing", "TarDataset": "shards"}
LAZY_NAMES |= {
    "layout": "tensors",
    "explain_view": "tensors",
    "tune": "tuning",
    "watch": "watching",
}
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


def imported(source):
    """The modules of ours that ``source`` imports, inside its functions too."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Use absolute imports."
            for alias in node.names:
                name = LAZY_NAMES.get(alias.name) if node.module == "loaderlab" else None
                full = f"{node.module}.{name or alias.name}"
                names.add(full if full in MODULES else node.module)
    return {name for name in names if name.startswith("loaderlab.")}


GRAPH = {name: imported(path.read_bytes()) for name, path in MODULES.items() if name != "loaderlab"}


def is_allowed(importer, target):
    (_, ours, *our_rest), (_, theirs, *their_rest) = importer.split("."), target.split(".")
    if ours == theirs == "lessons":
        return their_rest[:1] in (our_rest[:1], ["common"])
    return ours == theirs or DEPTH[ours] < DEPTH[theirs]


def test_imports_point_down():
    assert {name.split(".")[1] for name in GRAPH} == set(DEPTH)
    assert [(a, b) for a, targets in GRAPH.items() for b in targets if not is_allowed(a, b)] == []


@pytest.mark.parametrize(
    ("importer", "line"),
    [
        ("loaderlab.course.checking", "from loaderlab.lessons.gil import race"),
        ("loaderlab.lessons.gil.pictures", "from loaderlab.lessons import workers"),
        ("loaderlab.lessons.common.text", "import loaderlab.lessons.gil"),
        ("loaderlab.memory.lists", "def f(): from loaderlab import layout"),
    ],
)
def test_an_import_upwards_or_sideways_is_noticed(importer, line):
    [target] = imported(line)
    assert not is_allowed(importer, target)


def test_every_import_names_a_real_module_and_there_is_no_cycle():
    assert set(TopologicalSorter(GRAPH).static_order()) == set(GRAPH)  # a cycle raises


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_notebook_imports_its_material_from_one_place(lesson):
    cells = [cell for cell in authoring.read(lesson).cells if cell.cell_type == "code"]
    lines = [line.split() for cell in cells for line in cell.source.splitlines()]
    paths = {words[1] for words in lines if words[:1] in (["from"], ["import"])}
    public = {"loaderlab", "loaderlab.course", "loaderlab.memory", "loaderlab.tensors"}
    own = {path for path in paths if path.startswith("loaderlab")} - public
    assert own == {f"loaderlab.lessons.{folder_of(lesson)}"}
