"""See what happens between a file on disk and a batch in a model.

Importing this package loads nothing else: each name below is fetched on first use.
"""

# Not typing's: under ``python -m``, the current folder could serve that import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from IPython.core.interactiveshell import InteractiveShell

_HOMES = {
    "trace": "loaderlab.tracing",
    "tune": "loaderlab.tuning",
    "layout": "loaderlab.tensors",
    "explain_view": "loaderlab.tensors",
    "TarDataset": "loaderlab.shards",
    "diagnose": "loaderlab.diagnosis",
    "watch": "loaderlab.watching",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> "Any":
    if name not in _HOMES:
        raise AttributeError(f"module 'loaderlab' has no attribute {name!r}")
    return getattr(__import__(_HOMES[name], fromlist=[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """Add the ``%%importable`` cell magic. IPython calls this on ``%load_ext loaderlab``."""
    from loaderlab.course.importable import register

    register(shell)
