"""Generate a folder of lesson data once. This survives a kill, and a second writer."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from loaderlab.files import cache_folder


def _writable_cache() -> Path:
    root = cache_folder()
    try:
        root.mkdir(parents=True, exist_ok=True)
        if not os.access(root, os.W_OK):
            raise PermissionError(13, "Permission denied")
    except OSError as error:
        raise OSError(
            f"loaderlab cannot write its cache in {root} ({error.strerror}). "
            "Set LOADERLAB_CACHE to a folder that you can write to."
        ) from None
    return root


def cached_folder(name: str, build: Callable[[Path], object]) -> Path:
    """The cache's folder ``name``, which ``build(folder)`` fills if it is missing or damaged.

    ``name`` must change whenever ``build`` would write something else.
    """
    root = _writable_cache()
    folder, draft, listing = root / name, root / f"{name}.draft", root / f"{name}.json"
    with FileLock(root / f"{name}.lock"):
        if not _intact(folder, listing):
            listing.unlink(missing_ok=True)
            for leftover in (draft, folder):
                shutil.rmtree(leftover, ignore_errors=True)
            draft.mkdir()
            build(draft)
            files = (path for path in draft.rglob("*") if path.is_file())
            sizes = {path.relative_to(draft).as_posix(): path.stat().st_size for path in files}
            draft.rename(folder)
            # This comes last, so only a finished folder has a listing.
            listing.write_text(json.dumps(sizes), encoding="utf-8")
    return folder


def _intact(folder: Path, listing: Path) -> bool:
    try:
        sizes = json.loads(listing.read_bytes())
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError, AttributeError):
        return False
