"""Follow every DataLoader of a whole program, and report on its time and its data.

``launch`` runs a command, and ``block`` is the ``with`` statement. Both make a ``folder``, through
which each Python process finds ``startup``. Then ``recording`` runs inside the program's
processes and writes to the folder, and at the end ``reporting`` reads it.

This file imports nothing, so that the command starts without waiting for torch.
"""
