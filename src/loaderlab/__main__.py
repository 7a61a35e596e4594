"""``python -m loaderlab`` is the ``loaderlab`` command."""

import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # -m has put the current folder there, whose files must not pass for ours
    from loaderlab.cli import main

    raise SystemExit(main())
