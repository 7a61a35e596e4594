"""Find the lessons and the glossary: inside the installed package, or in its checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def _shipped(pattern: str) -> list[Path]:
    for root in (_PACKAGE, _PACKAGE.parents[1]):
        if found := sorted(root.glob(pattern)):
            return found
    raise FileNotFoundError(f"{_PACKAGE} holds no {pattern}. Install loaderlab again.")


def shipped_lessons() -> list[Path]:
    return _shipped("notebooks/[0-9][0-9]_*.ipynb")


def shipped_glossary() -> Path:
    return _shipped("docs/glossary.md")[0]
