"""The temporary folder of one watch, which holds all that its processes have to say.

*.python, *.lacking   a Python that started, with or without loaderlab
*.failed              why a process could not be followed, or not to its end
*.missed              some loader was not followed; the file's name is the cause
*.ledger              one loader in one process; replaced as the run goes on
*.pulse               what a loop's process or a worker is doing now
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def new_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="loaderlab-watch-")).absolute()
    try:
        shutil.copyfile(Path(__file__).with_name("startup.py"), folder / "sitecustomize.py")
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(folder, ignore_errors=True)  # a process that lives on may have just written


def python_path(folder: Path) -> str:
    """The ``PYTHONPATH`` under which every Python runs ``startup.py``."""
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def notes(folder: Path, kind: str) -> list[str]:
    texts = {path.read_text(encoding="utf-8") for path in folder.glob(f"*.{kind}")}
    return sorted(texts - {""})
