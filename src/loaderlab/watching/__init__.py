"""Follow every DataLoader of a whole program, and report on its time and its data.

``launch`` runs a command, and ``block`` is the ``with`` statement. Both make a ``folder``, through
which each Python process finds ``startup``. Then ``following`` runs inside the program's
processes and writes to the folder, and at the end ``reporting`` reads it.

This file imports nothing, so that the command starts without waiting for torch.
"""


def __getattr__(name: str) -> object:
    """``watch``, imported so that no file beside the script can pass for a library."""
    if name != "watch":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import torch  # noqa: F401  # as the program itself would import it

    from loaderlab.watching.startup import OwnImports

    with OwnImports():
        from loaderlab.watching.block import watch
    globals()["watch"] = watch
    return watch
