"""Keep the import paths of released notebooks working. Learners' copies still use them."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old path under `loaderlab.course`, and the modules under `loaderlab` that now hold
# its names. An old package has none. Never remove a row.
ALIASES: dict[str, tuple[str, ...]] = {
    "data": (),
    "data.images": ("lessons.common.images",),
    "data.messy": ("lessons.capstone.messy",),
    "data.parts": ("lessons.capstone.photos",),
    "data.photos": ("lessons.tar_shards.photos",),
    "data.text": ("lessons.common.text",),
    "environment": ("lessons.start_here.environment",),
    "folders": ("lessons.capstone.image_folders",),
    "interpreters": ("lessons.gil.interpreters", "course.machine"),
    "linking": ("lessons.bytecode.elf",),
    "locking": ("lessons.common.unavailable",),
    "pictures": (),
    "pictures.batches": ("lessons.common.batches",),
    "pictures.casebook": ("lessons.capstone.pictures",),
    "pictures.collation": ("lessons.collation.pictures", "lessons.common.structure"),
    "pictures.gil": ("lessons.gil.pictures",),
    "pictures.images": ("lessons.datasets.pictures",),
    "pictures.interpreter": ("lessons.bytecode.pictures",),
    "pictures.lists": ("lessons.python_memory.pictures",),
    "pictures.pinning": ("lessons.pinning.pictures",),
    "pictures.samplers": ("lessons.samplers.pictures", "lessons.common.classes"),
    "pictures.samples": ("lessons.capstone.sample_pictures",),
    "pictures.shard_orders": ("lessons.tar_shards.order_pictures",),
    "pictures.storage": ("lessons.tar_shards.cost_pictures",),
    "pictures.strides": ("lessons.strides.pictures",),
    "pictures.tars": ("lessons.tar_shards.tar_pictures",),
    "pictures.workers": ("lessons.workers.pictures",),
    "ranks": ("lessons.samplers.ranks",),
    "repairs": ("lessons.capstone.repairs",),
    "s3": ("lessons.tar_shards.s3",),
    "stepping": ("lessons.bytecode.stepping",),
    "widsindex": ("lessons.tar_shards.wids_command",),
}
_OLD, _NEW = "loaderlab.course.", "loaderlab."


class _AliasImporter(MetaPathFinder, Loader):
    """Python asks this last, for a module that has no file."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        homes = ALIASES.get(name.removeprefix(_OLD)) if name.startswith(_OLD) else None
        return None if homes is None else ModuleSpec(name, self, is_package=not homes)

    def exec_module(self, module: ModuleType) -> None:
        for home in ALIASES[module.__name__.removeprefix(_OLD)]:
            names = vars(import_module(_NEW + home))
            vars(module).update({n: value for n, value in names.items() if not n.startswith("__")})


def install() -> None:
    sys.meta_path.append(_AliasImporter())
