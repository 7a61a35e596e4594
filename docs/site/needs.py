"""Which of the project's dependencies does a lesson need? Its imports and its ``require`` tell."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "src/loaderlab"
IMPORTED_AS = {"pillow": "PIL", "scikit-image": "skimage"}
COMES_WITH = {"moto": {"flask", "flask-cors"}}  # its server imports them


def needs(code: str) -> dict[str, str]:
    """For the code of a lesson's cells: each package's name, and what to ask pip for."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = {canonicalize_name(Requirement(line).name): line for line in project["dependencies"]}
    modules = _imports(code) | _shared_imports()
    for folder in re.findall(r"loaderlab\.lessons\.(\w+)", code):
        modules |= _imports_in((PACKAGE / "lessons" / folder).rglob("*.py"))
    names = {name for name in declared if IMPORTED_AS.get(name, name.replace("-", "_")) in modules}
    for arguments in re.findall(r"^require\((.*?)\)", code, flags=re.M | re.S):
        names |= set(map(canonicalize_name, re.findall(r'"(.+?)"', arguments)))
    names = names.union(*(COMES_WITH.get(name, ()) for name in names))
    return {name: declared.get(name, name) for name in sorted(names)}


@cache
def _shared_imports() -> set[str]:
    """Of all that any lesson may use. No lesson starts JupyterLab."""
    files = set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("lessons/*/**/*.py"))
    return _imports_in([*files, *PACKAGE.glob("lessons/common/*.py")]) - {"jupyterlab"}


def _imports_in(files: Iterable[Path]) -> set[str]:
    return _imports("\n".join(file.read_text(encoding="utf-8") for file in files))


def _imports(code: str) -> set[str]:
    return set(re.findall(r"^ *(?:from|import) (\w+)", code, flags=re.M))
