"""Where generated files are kept, and how a file is replaced safely."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """``LOADERLAB_CACHE`` if it is set, else this user's cache folder. It may not exist yet."""
    return Path(os.environ.get("LOADERLAB_CACHE") or user_cache_path("loaderlab")).absolute()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write to a draft that then replaces ``path``. A reader sees the old file or the new one.

    If the block fails, ``path`` stays as it was. Each writer has a draft of its own. A file that is
    replaced keeps its mode, and its owner and group if we may set them.
    """
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            _copy_access(path, draft)
            yield file
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(path: Path, draft: Path) -> None:
    with suppress(OSError):  # a new file, or a file system without modes
        old = path.stat()
        if hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
        shutil.copymode(path, draft)
