"""Keep the import paths of released notebooks working. Learners' copies still use them."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old path under `loaderlab.course`, and the modules under `loaderlab.lessons` that now hold
# its names. An old package has none. Never remove a row.
ALIASES: dict[str, tuple[str, ...]] = {
    "data": (),
    "data.images": ("common.images",),
    "data.messy": ("capstone.messy",),
    "data.parts": ("capstone.photos",),
    "data.photos": ("tar_shards.photos",),
    "data.text": ("common.text",),
    "environment": ("start_here.environment",),
    "folders": ("capstone.image_folders",),
    "interpreters": ("gil.interpreters",),
    "linking": ("bytecode.elf",),
    "locking": ("pinning.unavailable",),
    "pictures": (),
    "pictures.batches": ("common.batches",),
    "pictures.casebook": ("capstone.pictures",),
    "pictures.collation": ("collation.pictures", "common.structure"),
    "pictures.gil": ("gil.pictures",),
    "pictures.images": ("datasets.pictures",),
    "pictures.interpreter": ("bytecode.pictures",),
    "pictures.lists": ("python_memory.pictures",),
    "pictures.pinning": ("pinning.pictures",),
    "pictures.samplers": ("samplers.pictures", "common.classes"),
    "pictures.samples": ("capstone.sample_pictures",),
    "pictures.shard_orders": ("tar_shards.order_pictures",),
    "pictures.storage": ("tar_shards.cost_pictures",),
    "pictures.strides": ("strides.pictures",),
    "pictures.tars": ("tar_shards.tar_pictures",),
    "pictures.workers": ("workers.pictures",),
    "ranks": ("samplers.ranks",),
    "repairs": ("capstone.repairs",),
    "s3": ("tar_shards.s3",),
    "stepping": ("bytecode.stepping",),
    "widsindex": ("tar_shards.wids_command",),
}
_OLD, _NEW = "loaderlab.course.", "loaderlab.lessons."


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
