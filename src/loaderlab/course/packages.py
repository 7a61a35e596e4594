"""Say which packages a lesson lacks, and the one command that adds them."""

import sys
from importlib.metadata import distributions, version

TORCH_INDEX = "https://download.pytorch.org/whl/"


def missing(*packages: str) -> list[str]:
    return [package for package in packages if not any(distributions(name=package))]


def pip_arguments(*packages: str) -> list[str]:
    """What follows ``pip install`` to add these packages and keep this torch.

    Each torchvision works with one torch, and pip would replace yours to suit the newest. So
    torch is pinned. A build such as ``2.13.0+cpu`` has its torchvision on PyTorch's own index.
    """
    if "torchvision" not in packages:
        return list(packages)
    torch = version("torch")
    build = torch.partition("+")[2]
    is_on_index = build.startswith(("cpu", "cu", "rocm", "xpu"))
    index = ["--extra-index-url", TORCH_INDEX + build] if is_on_index else []
    return [*packages, f"torch=={torch}", *index]


def remedy(*packages: str) -> str:
    arguments = " ".join(pip_arguments(*packages))
    return (
        f"In a notebook, run `%pip install {arguments}` in a new cell, and restart the kernel. "
        f"In a terminal, run `{sys.executable} -m pip install {arguments}`."
    )


def require(*packages: str) -> None:
    """Stop a lesson at its first cell if one of these packages is missing."""
    if lacking := missing(*packages):
        raise ModuleNotFoundError(f"This lesson needs {' and '.join(lacking)}. {remedy(*lacking)}")
